#pragma once

#include <span>
#include <string_view>

#include <powermeter/error.hpp>

#include "drivers/base/wait.hpp"

namespace powermeter::service {

/// The peer has gone, or has taken too long.
class ConnectionLost : public Error {
 public:
  explicit ConnectionLost(const std::string& message) : Error(message, "connection_lost") {}
};

/// A non-blocking socket, on which no wait is endless. Waits throw `ConnectionLost`, or `Interrupted` after `stop`.
class Channel {
 public:
  /// The socket stays its owner's.
  Channel(int socket, const Flag& stop) : socket_(socket), stop_(&stop) {}

  [[nodiscard]] int socket() const { return socket_; }

  /// Returns 0 at the end. `deadline` is in boot time.
  [[nodiscard]] std::size_t read(std::span<char> into, Nanos deadline) const;

  /// Whether a read would not have to wait.
  [[nodiscard]] bool is_readable(Nanos timeout) const;

  /// Gives up once the peer has taken nothing for `timeout`.
  void write(std::string_view bytes, Nanos timeout = stall_limit) const;

  /// Says that no more comes, and discards what does until the peer closes too. Returns whether it did in time.
  [[nodiscard]] bool finish(Nanos timeout) const;

  /// While this is set, the end of the connection is an error for the peer, even if we are killed.
  void reset_on_close(bool resets) const;

  /// Whether the peer's system has acknowledged all that was written.
  [[nodiscard]] bool is_delivered() const;

  static constexpr Nanos stall_limit = std::chrono::seconds(30);

 private:
  [[nodiscard]] bool wait(short events, Nanos timeout) const;

  int socket_;
  const Flag* stop_;
};

}  // namespace powermeter::service
