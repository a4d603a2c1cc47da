#pragma once

#include <memory>
#include <optional>
#include <string>

#include "drivers/stream/link.hpp"
#include "drivers/stream/setup.hpp"
#include "drivers/transport/usb_adapter.hpp"

namespace powermeter {

/// The port of a meter that only talks, as it is after an inquiry. Opening it again would reset many a board.
struct KeptPort {
  std::unique_ptr<Port> port{};
  Link::Heard heard{};
};

/// An open port with a started meter. However it ends, the meter is stopped.
class Connection {
 public:
  Connection(KeptPort port, Driver& driver, const Flag& stop, const HostClock& clock);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  std::string identify() { return driver_.identify(link_); }
  std::string inquire() { return driver_.inquire(link_); }
  void start() { driver_.start(link_); }

  [[nodiscard]] Port& port() const { return *port_; }
  [[nodiscard]] Link& link() { return link_; }

  /// Nothing but the destructor may follow.
  KeptPort give_up() { return {std::move(port_), link_.heard()}; }

 private:
  std::unique_ptr<Port> port_;
  Driver& driver_;
  const HostClock& clock_;
  Link link_;
};

/// Connects to a port and, from then on, only ever to the same meter, under whatever name it returns.
class Connector {
 public:
  Connector(std::string port, std::string usb_serial, PortSettings settings, Driver& driver, const HostClock& clock,
            EventSink sink, KeptPort kept = {});

  /// One attempt. Throws `Error`, or `Interrupted` if `stop` is raised.
  std::unique_ptr<Connection> connect(const Flag& stop);

  /// The same, for the meter's report alone. With `keep`, the port stays open.
  std::string inquire(const Flag& stop, KeptPort* keep);

  /// Makes attempts until one succeeds. `is_reconnection` says that any failure may pass, and `waits` that an absent
  /// port may. Throws the rest.
  void keep_trying(const std::function<void()>& attempt, bool is_reconnection, bool waits, const Flag& stop) const;

  [[nodiscard]] std::string identity() const { return identity_.value_or(""); }

 private:
  std::unique_ptr<Connection> open(const Flag& stop);
  std::unique_ptr<Port> open_first();
  [[nodiscard]] std::string find_by_serial() const;
  [[nodiscard]] std::string find_again() const;

  std::string port_;
  std::string usb_serial_;
  PortSettings settings_;
  Driver& driver_;
  const HostClock& clock_;
  EventSink sink_;
  KeptPort kept_;
  std::optional<UsbAdapter> adapter_;
  std::optional<std::string> identity_;  // Set by the first connection.
};

}  // namespace powermeter
