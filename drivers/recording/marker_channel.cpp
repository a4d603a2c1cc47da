#include "drivers/recording/marker_channel.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/directory.hpp"
#include "drivers/base/text.hpp"
#include "drivers/stream/input.hpp"

namespace powermeter {
namespace {

constexpr int listeners_per_channel = 32;
constexpr std::size_t longest_label_bytes = 256;
constexpr std::size_t longest_channel_bytes = 64;

struct Packet {
  Nanos since_boot{};
  std::uint8_t edge = 0;
  std::uint8_t asks_hardware = 0;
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

UniqueFd packet_socket(int flags = 0) {
  UniqueFd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0));
  if (!socket) throw_errno("cannot open a socket for markers");
  return socket;
}

void limit_waiting(int socket) {
  const timeval timeout{2, 0};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO})
    ::setsockopt(socket, SOL_SOCKET, option, &timeout, sizeof timeout);
}

/// An abstract socket has no permissions, so anyone can be at its other end.
bool leads_to_this_user(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

}  // namespace

std::vector<std::string> marker_channels() {
  const std::string list = environment_variable(marker_variable.data());
  std::vector<std::string> channels;
  for (const std::string_view channel : split(list, ',')) {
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

int send_marker(std::string_view label, Event::Edge edge, Nanos since_boot, bool asks_hardware) {
  Packet packet{since_boot, static_cast<std::uint8_t>(edge), static_cast<std::uint8_t>(asks_hardware)};
  const std::size_t size = offsetof(Packet, label) + label.copy(packet.label.data(), packet.label.size());
  UniqueFd socket;
  int listeners = 0;
  std::string failure;
  for (const std::string& channel : marker_channels()) {
    for (int slot = 0; slot < listeners_per_channel; ++slot) {
      if (!socket) limit_waiting((socket = packet_socket()).get());
      const SlotAddress address(channel, slot);
      const UniqueFd link =
          ::connect(socket.get(), address.get(), address.size()) == 0 ? std::exchange(socket, {}) : UniqueFd();
      if (link && !leads_to_this_user(link.get())) continue;
      if (link && ::send(link.get(), &packet, size, MSG_NOSIGNAL) >= 0) {
        ++listeners;
      } else if (errno == EAGAIN) {
        failure = "a `stream` or `run` did not take the marker within 2 s; is it stopped?";
      } else if (errno != ECONNREFUSED) {
        failure = describe_errno("cannot send the marker");
      }
    }
  }
  if (!failure.empty()) throw Error(failure);
  return listeners;
}

MarkerListener::MarkerListener(const std::string& channel, EventSink sink, std::function<void()> mark_hardware)
    : socket_(packet_socket(SOCK_NONBLOCK)), sink_(std::move(sink)), mark_hardware_(std::move(mark_hardware)) {
  for (int slot = 0;; ++slot) {
    if (slot == listeners_per_channel) {
      throw Error(fmt::format("{} others listen for markers already; set ${} to a new name", slot, marker_variable));
    }
    const SlotAddress address(channel, slot);
    if (::bind(socket_.get(), address.get(), address.size()) == 0) break;
    if (errno != EADDRINUSE) throw_errno("cannot listen for markers");
  }
  if (::listen(socket_.get(), SOMAXCONN) != 0) throw_errno("cannot listen for markers");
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
    const UniqueFd link(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!link) return;
    if (!leads_to_this_user(link.get())) continue;
    limit_waiting(link.get());
    Packet packet;
    ssize_t size = 0;
    while ((size = ::recv(link.get(), &packet, sizeof packet, 0)) < 0 && errno == EINTR) {
    }
    constexpr auto label_at = static_cast<ssize_t>(offsetof(Packet, label));
    const bool is_valid =
        size >= label_at && packet.edge <= static_cast<std::uint8_t>(Event::Edge::end) && packet.since_boot >= Nanos(0);
    if (!is_valid) continue;
    if (packet.asks_hardware != 0) mark_hardware_();
    const std::size_t label_size = std::min(static_cast<std::size_t>(size - label_at), packet.label.size());
    // A container can have a boot time of its own, and then the arrival is the better guess.
    const Nanos now = boot_time();
    const bool is_our_clock = packet.since_boot <= now && now - packet.since_boot < std::chrono::hours(1);
    sink_({.type = Event::Type::marker,
           .time = to_time(clock_.at(is_our_clock ? packet.since_boot : now)),
           .message = std::string(packet.label.data(), label_size),
           .edge = static_cast<Event::Edge>(packet.edge)});
  }
}

}  // namespace powermeter
