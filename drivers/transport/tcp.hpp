#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "drivers/base/wait.hpp"
#include "drivers/transport/port.hpp"

namespace powermeter {

inline constexpr std::string_view tcp_scheme = "tcp://";
inline constexpr std::string_view http_scheme = "http://";

struct TcpAddress {
  std::string host;
  int port = 0;

  /// From "host:port" or "[v6 address]:port", with or without the scheme. Throws `InputError`.
  static TcpAddress parse(std::string_view text);
  [[nodiscard]] std::string host_and_port() const;
  [[nodiscard]] std::string url() const { return std::string(tcp_scheme) + host_and_port(); }
};

/// A non-blocking socket. Throws `PortAbsent`, which calls the peer `name`, or `Interrupted` if `stop` is raised.
UniqueFd connect_socket(const TcpAddress& address, std::string_view name, const Flag& stop);

/// The same, to a serial server.
std::unique_ptr<Port> connect_tcp(const TcpAddress& address, const Flag& stop);

/// A non-blocking listener. Port 0 picks a free one, which is written back to `address`.
UniqueFd listen_tcp(TcpAddress& address);

/// The next waiting connection, non-blocking; empty if there is none.
UniqueFd accept_tcp(int listener);

/// Without its domain.
std::string short_host_name();

}  // namespace powermeter
