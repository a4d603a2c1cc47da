#include "drivers/stream/connection.hpp"

#include <utility>

#include <fmt/core.h>

#include "drivers/transport/host_port.hpp"
#include "drivers/transport/port_holder.hpp"
#include "drivers/transport/port_name.hpp"
#include "drivers/transport/tcp.hpp"
#include "drivers/transport/terminal_port.hpp"

namespace powermeter {

Connection::Connection(KeptPort port, Driver& driver, const Flag& stop, const HostClock& clock)
    : port_(std::move(port.port)), driver_(driver), clock_(clock), link_(*port_, stop, clock, std::move(port.heard)) {}

Connection::~Connection() {
  if (!port_) return;
  try {
    const Flag never;
    Link uninterrupted(*port_, never, clock_);
    driver_.stop(uninterrupted);
  } catch (const Error&) {
    // The link is gone, so there is no meter to stop.
  }
}

Connector::Connector(std::string port, std::string usb_serial, PortSettings settings, Driver& driver,
                     const HostClock& clock, EventSink sink, KeptPort kept)
    : port_(std::move(port)),
      usb_serial_(std::move(usb_serial)),
      settings_(settings),
      driver_(driver),
      clock_(clock),
      sink_(std::move(sink)),
      kept_(std::move(kept)) {}

std::unique_ptr<Connection> Connector::open(const Flag& stop) {
  KeptPort port = std::exchange(kept_, {});
  if (port.port) {
    adapter_ = usb_adapter_of(port_ = port.port->name());
    // With nobody reading since, the bytes that followed have no times.
    if (!port.heard.reads.empty() && clock_.now() > port.heard.reads.back().time + std::chrono::seconds(1))
      port.heard = {};
  } else if (settings_.is_host) {
    port.port = std::make_unique<HostPort>();
  } else if (PortName(port_).kind() == PortName::Kind::tcp) {
    port.port = connect_tcp(TcpAddress::parse(port_), stop);
  } else {
    port.port = identity_ ? open_terminal_port(find_again(), settings_) : open_first();
  }
  return std::make_unique<Connection>(std::move(port), driver_, stop, clock_);
}

std::string Connector::inquire(const Flag& stop, KeptPort* keep) {
  const std::unique_ptr<Connection> connection = open(stop);
  std::string report = connection->inquire();
  if (keep != nullptr) *keep = connection->give_up();
  return report;
}

void Connector::keep_trying(const std::function<void()>& attempt, bool is_reconnection, bool waits,
                            const Flag& stop) const {
  constexpr Nanos slowest_retry = std::chrono::seconds(2);
  std::string last_reason;
  Nanos patient_until{};
  for (Backoff backoff(std::chrono::milliseconds(50), slowest_retry); !stop.raised(); backoff.wait(stop)) {
    try {
      attempt();
      return;
    } catch (const Error& error) {
      // A port that has just appeared may not have its permissions yet.
      if (waits && error.code() == "port_absent") patient_until = clock_.now() + 2 * slowest_retry;
      if (!is_reconnection && clock_.now() >= patient_until) throw;
      const std::string reason =
          is_reconnection ? std::string("still trying: ") + error.what()
                          : "waiting for " + (usb_serial_.empty() ? port_ : "USB serial number " + usb_serial_);
      if (std::exchange(last_reason, reason) != reason && sink_) sink_({.message = reason});
    }
  }
  throw Interrupted{};
}

std::unique_ptr<Connection> Connector::connect(const Flag& stop) {
  std::unique_ptr<Connection> connection = open(stop);
  const std::string identity = connection->identify();
  if (identity_ && identity != *identity_) {
    throw Error(fmt::format("{} is now another meter ({}); waiting for {}", port_, identity, *identity_));
  }
  connection->start();
  if (!identity_) identity_ = identity;
  return connection;
}

std::unique_ptr<Port> Connector::open_first() {
  if (!usb_serial_.empty()) port_ = find_by_serial();
  std::unique_ptr<Port> port = open_terminal_port(port_, settings_);
  adapter_ = usb_adapter_of(port_);
  // Only a warning: a program that takes no lock may hold the port without reading it.
  const std::optional<Process> other = port->has_control_lines() ? find_holder(port_) : std::nullopt;
  if (other && sink_) {
    sink_({.message = fmt::format("{} also has {} open; if it reads, frames will be lost", other->describe(), port_)});
  }
  return port;
}

std::string Connector::find_by_serial() const {
  const std::optional<UsbAdapter> in_place = usb_adapter_of(port_);
  if (in_place && in_place->serial == usb_serial_) return port_;
  std::vector<UsbAdapter> matches = list_usb_adapters();
  std::erase_if(matches, [&](const UsbAdapter& candidate) { return candidate.serial != usb_serial_; });
  if (matches.size() == 1) return matches.front().device;
  if (matches.empty()) {
    throw PortAbsent(
        fmt::format("no port has the USB serial number {}; is the meter plugged in? `powermeter list` shows the ports",
                    usb_serial_));
  }
  throw Error(
      fmt::format("{} ports have the USB serial number {}; also give the port, by its link in /dev/serial/by-path",
                  matches.size(), usb_serial_));
}

std::string Connector::find_again() const {
  if (!adapter_) {
    // The number of a closed pseudo-terminal goes to the next one opened.
    if (is_login_terminal(port_)) throw PortAbsent(port_ + " is now somebody's terminal");
    return port_;
  }
  const std::optional<UsbAdapter> in_place = usb_adapter_of(port_);
  std::vector<UsbAdapter> matches = list_usb_adapters();
  std::erase_if(matches, [&](const UsbAdapter& candidate) { return !candidate.is_same_board(*adapter_); });
  if (matches.size() > 1) {  // Some clones share one serial number.
    std::erase_if(matches, [&](const UsbAdapter& candidate) { return candidate.socket != adapter_->socket; });
  }
  if (matches.size() == 1) return matches.front().device;
  if (in_place) {
    throw PortAbsent(fmt::format("{} is now another board ({}); waiting for the {}", port_, in_place->describe(),
                                 adapter_->describe()));
  }
  throw PortAbsent(fmt::format("waiting for the {}", adapter_->describe()));
}

}  // namespace powermeter
