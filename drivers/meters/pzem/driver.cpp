#include "drivers/meters/pzem/driver.hpp"

#include <fmt/core.h>

namespace powermeter::pzem {
namespace {

constexpr std::uint8_t registers = 10;

class ModuleDriver final : public modbus::BusDriver {
 public:
  explicit ModuleDriver(const Request& request)
      : BusDriver({.name = "PZEM-004T", .registers = registers, .highest_address = modbus::any_address}, request) {}

 private:
  /// An Eastron answers the same request, with floats.
  std::string doubt(Link& link, std::uint8_t address) override {
    const std::string reply = insist(link, {address, 0, registers});
    const double volts = value_in(as_bytes(reply), 0, Quantity::volts);
    const double hertz = value_in(as_bytes(reply), 0, Quantity::hertz);
    const double factor = value_in(as_bytes(reply), 0, Quantity::power_factor);
    return volts < 400 && hertz < 100 && factor <= 1
               ? ""
               : fmt::format("it would read {:g} V, {:g} Hz and a power factor of {:g}", volts, hertz, factor);
  }

  [[nodiscard]] double value_in(Bytes reply, std::size_t /*phase*/, Quantity quantity) const override {
    const auto word = [&](std::size_t index) { return modbus::register_in(reply, index); };
    switch (quantity) {
      case Quantity::volts:
        return word(0) / 10.0;
      case Quantity::amperes:
        return (word(1) | word(2) << 16U) / 1000.0;
      case Quantity::hertz:
        return word(7) / 10.0;
      case Quantity::power_factor:
        return word(8) / 100.0;
      default:
        return (word(3) | word(4) << 16U) / 10.0;
    }
  }
};

}  // namespace

std::unique_ptr<Driver> make_driver(const Request& request) {
  return std::make_unique<ModuleDriver>(request);
}

}  // namespace powermeter::pzem
