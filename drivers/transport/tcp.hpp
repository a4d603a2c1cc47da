#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "drivers/transport/port.hpp"
#include "drivers/transport/wait.hpp"

namespace powermeter {

inline constexpr std::string_view tcp_scheme = "tcp://";

struct TcpAddress {
  std::string host;
  int port = 0;

  /// From "host:port" or "[v6 address]:port", with or without the scheme. Throws `InputError`.
  static TcpAddress parse(std::string_view text);
  [[nodiscard]] std::string url() const;
};

/// Connects to a serial server. Throws `PortAbsent`, or `Interrupted` if `stop` is raised.
std::unique_ptr<Port> connect_tcp(const TcpAddress& address, const Flag& stop);

/// A non-blocking listener. Port 0 picks a free one, which is written back to `address`.
UniqueFd listen_tcp(TcpAddress& address);

/// The next waiting connection, non-blocking; empty if there is none.
UniqueFd accept_tcp(int listener);

}  // namespace powermeter
