#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "drivers/base/file.hpp"
#include "drivers/transport/tcp.hpp"

namespace powermeter::sim {

/// Where a host reaches a simulated meter. It starts unplugged, and never blocks.
class Endpoint {
 public:
  virtual ~Endpoint() = default;

  /// What to give a reader as its port.
  [[nodiscard]] virtual std::string address() const = 0;

  /// Appends what the host has sent. Returns whether it has newly opened the port.
  virtual bool receive(std::vector<std::uint8_t>& out) = 0;

  /// What the host has no room for is lost, as with a UART.
  virtual void send(Bytes bytes) = 0;

  /// The rate that the host has set, where there is one.
  [[nodiscard]] virtual std::optional<int> host_baud() const = 0;

  /// The one on which a host arrives.
  [[nodiscard]] virtual int fd() const = 0;

  virtual void unplug() = 0;
  virtual void plug_in() = 0;
};

/// Unless `link` is empty, it is kept pointing at the pseudo-terminal, and removed at the end.
std::unique_ptr<Endpoint> make_terminal_endpoint(std::string link, int baud);

/// A serial server. A new client replaces the old one.
std::unique_ptr<Endpoint> make_tcp_endpoint(TcpAddress address);

}  // namespace powermeter::sim
