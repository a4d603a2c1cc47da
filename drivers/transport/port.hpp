#pragma once

#include <string>

#include <powermeter/error.hpp>

#include "drivers/transport/file.hpp"

namespace powermeter {

struct PortSettings {
  int baud = 0;
  int data_bits = 8;
  bool rts_cts = false;

  /// With a start bit and a stop bit.
  [[nodiscard]] double seconds_per_byte() const { return (data_bits + 2.0) / baud; }
};

/// Nothing is there to open, though something may be later.
class PortAbsent : public Error {
 public:
  using Error::Error;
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

 protected:
  virtual ssize_t write_some(Bytes bytes);

 private:
  std::string name_;
};

}  // namespace powermeter
