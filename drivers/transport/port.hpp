#pragma once

#include <string>

#include <powermeter/error.hpp>

#include "drivers/base/file.hpp"
#include "drivers/base/host_clock.hpp"

namespace powermeter {

struct PortSettings {
  int baud = 0;
  int data_bits = 8;
  bool rts_cts = false;
  bool may_be_usbtmc = false;
  bool is_host = false;  ///< The sensors are this machine's own, and there is no port.

  /// With a start bit and a stop bit.
  [[nodiscard]] double seconds_per_byte() const { return is_host ? 0 : (data_bits + 2.0) / baud; }
};

/// What the kernel has seen go wrong on a serial line.
struct LineErrors {
  std::uint64_t framing = 0;   ///< Bytes with a bad stop bit or parity.
  std::uint64_t overruns = 0;  ///< How often the adapter or the kernel had no room for bytes.
};

/// Nothing is there to open, though something may be later.
class PortAbsent : public Error {
 public:
  explicit PortAbsent(const std::string& message) : Error(message, "port_absent") {}
};

/// An open, non-blocking connection to a meter. Reads and writes throw `Error` once it is broken.
class Port {
 public:
  explicit Port(std::string name) : name_(std::move(name)) {}
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  virtual ~Port() = default;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] virtual int fd() const = 0;

  /// Returns 0 if nothing is waiting.
  [[nodiscard]] std::size_t read(std::span<std::uint8_t> into) const;
  void write(Bytes bytes);

  /// Whether DTR and BREAK reach the meter. Where they do not, setting them does nothing.
  [[nodiscard]] virtual bool has_control_lines() const { return false; }
  virtual void set_dtr(bool /*raised*/) {}
  virtual void set_break(bool /*active*/) {}
  /// Whether flow control is on, and the other end holds our bytes back.
  [[nodiscard]] virtual bool is_cts_low() const { return false; }

  /// Where the rate cannot be set from here, setting it does nothing.
  [[nodiscard]] virtual bool can_set_baud() const { return false; }
  virtual void set_baud(int /*baud*/) {}

  /// For a port whose writes wait for the reply.
  virtual void set_reply_timeout(Nanos /*timeout*/) {}
  [[nodiscard]] virtual bool checks_its_bytes() const { return false; }

  /// Running totals. They stay 0 where the port's driver does not count.
  [[nodiscard]] virtual LineErrors line_errors() const { return {}; }

 protected:
  virtual ssize_t write_some(Bytes bytes);

 private:
  std::string name_;
};

}  // namespace powermeter
