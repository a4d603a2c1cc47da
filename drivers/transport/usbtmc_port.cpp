#include "drivers/transport/usbtmc_port.hpp"

#include <fcntl.h>
#include <linux/usb/tmc.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include "drivers/base/wait.hpp"

namespace powermeter {
namespace {

/// The kernel's driver cannot be polled: a read asks the instrument for its reply, and waits for it. So each query is
/// read as soon as it is written, and the reply goes into a pipe.
class UsbtmcPort final : public Port {
 public:
  UsbtmcPort(const std::string& path, UniqueFd device) : Port(path), device_(std::move(device)) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
    replies_ = UniqueFd(ends[0]);
    into_replies_ = UniqueFd(ends[1]);
    ::ioctl(device_.get(), USBTMC_IOCTL_CLEAR);
  }

  [[nodiscard]] int fd() const override { return replies_.get(); }
  [[nodiscard]] bool checks_its_bytes() const override { return true; }

  void set_reply_timeout(Nanos timeout) override {
    auto milliseconds = static_cast<std::uint32_t>(timeout / std::chrono::milliseconds(1));
    if (std::exchange(timeout_, timeout) != timeout) ::ioctl(device_.get(), USBTMC_IOCTL_SET_TIMEOUT, &milliseconds);
  }

 protected:
  /// One message for each line.
  ssize_t write_some(Bytes bytes) override {
    const std::string_view text = as_text(bytes);
    const std::string_view message = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    const ssize_t size = ::write(device_.get(), message.data(), message.size());
    if (size > 0 && message.find('?') != std::string_view::npos) fetch_reply();
    return size;
  }

 private:
  void fetch_reply() {
    std::array<char, 4096> piece{};
    for (std::size_t total = 0; total < piece.size();) {
      const ssize_t size = ::read(device_.get(), piece.data(), piece.size());
      const int failure = size < 0 ? errno : 0;
      pollfd readable{device_.get(), POLLIN, 0};
      if (failure == EINTR || (failure == EAGAIN && wait_for_any({&readable, 1}, timeout_))) continue;
      if (failure == EAGAIN || failure == ETIMEDOUT) {
        ::ioctl(device_.get(), USBTMC_IOCTL_CLEAR);
        return;
      }
      if (size <= 0) throw Error(name() + " was unplugged or closed");
      const std::string_view reply(piece.data(), static_cast<std::size_t>(size));
      if (!write_all(into_replies_.get(), reply)) throw_errno("cannot read " + name());
      if (reply.ends_with('\n')) return;
      total += reply.size();
    }
  }

  UniqueFd device_;
  UniqueFd replies_;
  UniqueFd into_replies_;
  Nanos timeout_ = std::chrono::seconds(5);  // The kernel's.
};

}  // namespace

bool is_usbtmc(const std::string& path) {
  std::error_code error;
  const auto has_name = [](const std::filesystem::path& any) { return any.filename().string().starts_with("usbtmc"); };
  return has_name(path) || has_name(std::filesystem::canonical(path, error));
}

std::unique_ptr<Port> make_usbtmc_port(const std::string& path, UniqueFd device) {
  return std::make_unique<UsbtmcPort>(path, std::move(device));
}

}  // namespace powermeter
