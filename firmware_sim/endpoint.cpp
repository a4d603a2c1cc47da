#include "firmware_sim/endpoint.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include <fmt/core.h>

#include "drivers/transport/pseudo_terminal.hpp"
#include "drivers/transport/terminal_port.hpp"

namespace powermeter::sim {
namespace {

namespace fs = std::filesystem;

/// Returns whether the other end is still there.
bool receive_from(int fd, std::vector<std::uint8_t>& out) {
  std::array<std::uint8_t, 1024> piece{};
  const ssize_t size = ::read(fd, piece.data(), piece.size());
  if (size > 0) out.insert(out.end(), piece.data(), piece.data() + size);
  return size > 0 || (size < 0 && errno == EAGAIN);
}

class TerminalEndpoint final : public Endpoint {
 public:
  TerminalEndpoint(std::string link, int baud) : link_(std::move(link)), baud_(baud) {
    std::error_code error;
    // Only a link to a pseudo-terminal, as a simulator leaves behind, is ours to replace.
    if (fs::exists(fs::symlink_status(link_, error)) && fs::read_symlink(link_, error).parent_path() != "/dev/pts") {
      throw InputError(fmt::format("--link: {} exists, and is not a simulator's link", link_));
    }
    if (fs::exists(link_, error))
      throw InputError(fmt::format("--link: {} is in use; stop that simulator, or remove the link", link_));
  }
  ~TerminalEndpoint() override { close(); }

  [[nodiscard]] std::string address() const override { return link_.empty() ? terminal_.path : link_; }

  bool receive(std::vector<std::uint8_t>& out) override {
    const bool was_open = std::exchange(is_open_, terminal_.master && receive_from(terminal_.master.get(), out));
    return is_open_ && !was_open;
  }

  void send(Bytes bytes) override {
    if (is_open_) [[maybe_unused]]
      const ssize_t taken = ::write(terminal_.master.get(), bytes.data(), bytes.size());
  }

  [[nodiscard]] std::optional<int> host_baud() const override { return terminal_baud(terminal_.master.get()); }
  [[nodiscard]] int fd() const override { return terminal_.master.get(); }
  void unplug() override { close(); }

  void plug_in() override {
    terminal_ = PseudoTerminal::create(baud_);
    if (link_.empty()) return;
    ::unlink(link_.c_str());
    if (::symlink(terminal_.path.c_str(), link_.c_str()) != 0) throw_errno("cannot create the link " + link_);
  }

 private:
  void close() {
    std::error_code error;
    if (terminal_.master && fs::read_symlink(link_, error) == terminal_.path) fs::remove(link_, error);
    terminal_.master.reset();
    is_open_ = false;
  }

  std::string link_;
  int baud_;
  PseudoTerminal terminal_;
  bool is_open_ = false;
};

class TcpEndpoint final : public Endpoint {
 public:
  explicit TcpEndpoint(TcpAddress address) : address_(std::move(address)) {}

  [[nodiscard]] std::string address() const override { return address_.url(); }

  bool receive(std::vector<std::uint8_t>& out) override {
    if (client_ && !receive_from(client_.get(), out)) client_.reset();
    UniqueFd next = accept_tcp(listener_.get());
    if (!next) return false;
    client_ = std::move(next);
    return true;
  }

  void send(Bytes bytes) override { ::send(client_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }
  [[nodiscard]] std::optional<int> host_baud() const override { return std::nullopt; }

  [[nodiscard]] int fd() const override { return listener_.get(); }

  void unplug() override {
    client_.reset();
    listener_.reset();
  }

  void plug_in() override { listener_ = listen_tcp(address_); }

 private:
  TcpAddress address_;
  UniqueFd listener_;
  UniqueFd client_;
};

}  // namespace

std::unique_ptr<Endpoint> make_terminal_endpoint(std::string link, int baud) {
  return std::make_unique<TerminalEndpoint>(std::move(link), baud);
}

std::unique_ptr<Endpoint> make_tcp_endpoint(TcpAddress address) {
  return std::make_unique<TcpEndpoint>(std::move(address));
}

}  // namespace powermeter::sim
