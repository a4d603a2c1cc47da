#include "drivers/recording/marker_channel.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/core/input.hpp"
#include "drivers/core/text.hpp"

namespace powermeter {
namespace {

constexpr int listeners_per_channel = 32;
constexpr std::size_t longest_label_bytes = 256;
constexpr std::size_t longest_channel_bytes = 64;

struct Datagram {
  Nanos since_boot{};
  std::uint8_t edge = 0;
  std::array<char, longest_label_bytes> label{};
};

class SlotAddress {
 public:
  SlotAddress(const std::string& channel, int slot) {
    const std::string name = fmt::format("powermeter-marks-1/{}/{}/{}", ::geteuid(), channel, slot);
    address_.sun_family = AF_UNIX;
    size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 +
                                   name.copy(&address_.sun_path[1], sizeof address_.sun_path - 1));
  }

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  [[nodiscard]] socklen_t size() const { return size_; }

 private:
  sockaddr_un address_{};
  socklen_t size_;
};

UniqueFd datagram_socket() {
  UniqueFd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket) throw_errno("cannot open a socket for markers");
  return socket;
}

/// An abstract socket has no permissions, so anyone can write to it.
bool is_from_this_user(msghdr& message) {
  const cmsghdr* const control = CMSG_FIRSTHDR(&message);
  if (control == nullptr || control->cmsg_type != SCM_CREDENTIALS) return false;
  ucred sender{};
  std::memcpy(&sender, CMSG_DATA(control), sizeof sender);
  return sender.uid == ::getuid();
}

}  // namespace

std::vector<std::string> marker_channels() {
  const char* const list = std::getenv(marker_variable.data());  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  std::vector<std::string> channels;
  for (const std::string_view channel : split(list != nullptr ? list : "", ',')) {
    if (channel.size() > longest_channel_bytes) {
      throw InputError(fmt::format("${}: a name is longer than {} bytes", marker_variable, longest_channel_bytes));
    }
    if (!channel.empty() && std::count(channels.begin(), channels.end(), channel) == 0) channels.emplace_back(channel);
  }
  if (channels.empty()) channels.emplace_back("default");
  return channels;
}

void check_label(std::string_view label) {
  if (label.size() > longest_label_bytes || printable(label, label.size()) != label) {
    throw InputError(fmt::format("expected one line of UTF-8, of at most {} bytes", longest_label_bytes));
  }
}

int send_marker(std::string_view label, Event::Edge edge, Nanos since_boot) {
  Datagram datagram{since_boot, static_cast<std::uint8_t>(edge)};
  const std::size_t size = offsetof(Datagram, label) + label.copy(datagram.label.data(), datagram.label.size());
  const UniqueFd socket = datagram_socket();
  const timeval patience{2, 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  int listeners = 0;
  std::string failure;
  for (const std::string& channel : marker_channels()) {
    for (int slot = 0; slot < listeners_per_channel; ++slot) {
      const SlotAddress address(channel, slot);
      if (::sendto(socket.get(), &datagram, size, MSG_NOSIGNAL, address.get(), address.size()) >= 0) {
        ++listeners;
      } else if (errno == EAGAIN) {
        failure = "a `stream` or `run` did not take the marker within 2 s; is it stopped?";
      } else if (errno != ECONNREFUSED && errno != EPIPE) {
        failure = describe_errno("cannot send the marker");
      }
    }
  }
  if (!failure.empty()) throw Error(failure);
  return listeners;
}

MarkerListener::MarkerListener(const std::string& channel, EventSink sink)
    : socket_(datagram_socket()), sink_(std::move(sink)) {
  const int enabled = 1;
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &enabled, sizeof enabled);
  for (int slot = 0;; ++slot) {
    if (slot == listeners_per_channel) {
      throw Error(fmt::format("{} others listen for markers already; set ${} to a new name", slot, marker_variable));
    }
    const SlotAddress address(channel, slot);
    if (::bind(socket_.get(), address.get(), address.size()) == 0) break;
    if (errno != EADDRINUSE) throw_errno("cannot listen for markers");
  }
  thread_ = std::thread([this] {
    while (closing_.wait(socket_.get(), POLLIN, forever) == Flag::Woken::by_descriptor) catch_up();
  });
}

MarkerListener::~MarkerListener() {
  closing_.raise();
  thread_.join();
  ::shutdown(socket_.get(), SHUT_RD);  // From here on, a sender learns that nobody took its marker.
  catch_up();
}

void MarkerListener::catch_up() {
  const std::lock_guard lock(receiving_);
  for (;;) {
    Datagram datagram;
    iovec into{&datagram, sizeof datagram};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
    msghdr message{nullptr, 0, &into, 1, control.data(), control.size(), 0};
    const ssize_t size = ::recvmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (size <= 0) return;
    constexpr auto label_at = static_cast<ssize_t>(offsetof(Datagram, label));
    const bool is_sound = size >= label_at && datagram.edge <= static_cast<std::uint8_t>(Event::Edge::end) &&
                          datagram.since_boot >= Nanos(0);
    if (!is_sound || !is_from_this_user(message)) continue;
    const std::size_t label_size = std::min(static_cast<std::size_t>(size - label_at), datagram.label.size());
    // A container can have a boot time of its own, and then the arrival is the better guess.
    const Nanos now = boot_time();
    const bool is_our_clock = datagram.since_boot <= now && now - datagram.since_boot < std::chrono::hours(1);
    sink_({.type = Event::Type::marker,
           .time = to_time(clock_.at(is_our_clock ? datagram.since_boot : now)),
           .message = std::string(datagram.label.data(), label_size),
           .edge = static_cast<Event::Edge>(datagram.edge)});
  }
}

}  // namespace powermeter
