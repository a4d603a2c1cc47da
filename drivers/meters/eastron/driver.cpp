#include "drivers/meters/eastron/driver.hpp"

#include <algorithm>
#include <bit>
#include <bitset>
#include <cmath>

namespace powermeter::eastron {
namespace {

/// Of the first phase, in the order of `Quantity`.
constexpr std::array<std::uint8_t, 7> first_registers{0x0C, 0x00, 0x06, 0x12, 0x18, 0x1E, 0x46};
constexpr std::uint16_t model_register = 0xFC02;
constexpr std::uint32_t sdm120_code = 0x0020;

std::size_t register_of(Quantity quantity, std::size_t phase) {
  return first_registers.at(static_cast<std::size_t>(quantity)) + (quantity == Quantity::hertz ? 0 : 2 * phase);
}

modbus::BusDriver::Kind kind_of(std::size_t phases, const std::vector<Quantity>& quantities) {
  const auto by_register = [](Quantity quantity) { return register_of(quantity, 0); };
  const auto [lowest, highest] = std::ranges::minmax(quantities, {}, by_register);
  return {.name = phases == 1 ? "SDM120" : "SDM630",
          .first_register = static_cast<std::uint16_t>(by_register(lowest)),
          .registers = static_cast<std::uint8_t>(register_of(highest, phases - 1) + 2 - by_register(lowest)),
          .rest = std::chrono::milliseconds(60),
          .phases = phases};
}

double float_in(Bytes reply, std::size_t index, bool is_low_word_first) {
  const std::uint32_t bits = modbus::register_in(reply, index) << 16U | modbus::register_in(reply, index + 1);
  return std::bit_cast<float>(is_low_word_first ? std::rotl(bits, 16) : bits);
}

class RailDriver final : public modbus::BusDriver {
 public:
  RailDriver(const Kind& kind, const Request& request) : BusDriver(kind, request) {}

 private:
  std::string doubt(Link& link, std::uint8_t address) override {
    // The volts and amperes of three phases, and the watts of one. They also show which word comes first.
    const std::string text = insist(link, {address, 0, 14});
    const auto is_credible = [reply = as_bytes(text)](bool is_low_word_first) {
      const auto is_within = [&](Quantity quantity, double least, double most) {
        const double size = std::fabs(float_in(reply, register_of(quantity, 0), is_low_word_first));
        return size == 0 || (size >= least && size <= most);
      };
      return is_within(Quantity::volts, 0.01, 1000) && is_within(Quantity::amperes, 1e-6, 1e5) &&
             is_within(Quantity::watts, 1e-6, 1e8);
    };
    const auto has_hertz_low_word_first = [&] {
      const std::string reply =
          try_read(link, {address, static_cast<std::uint16_t>(register_of(Quantity::hertz, 0)), 2});
      return !reply.empty() && std::fabs(float_in(as_bytes(reply), 0, true) - 55) <= 10 &&
             !(std::fabs(float_in(as_bytes(reply), 0, false) - 55) <= 10);
    };
    // With no load, the volts alone may be credible either way.
    is_low_word_first_[address] = !is_credible(false) || (is_credible(true) && has_hertz_low_word_first());
    if (!is_credible(is_low_word_first_[address])) return "its registers hold no volts, amperes and watts";
    if (bus_kind().phases == 1) {
      const double second_phase =
          float_in(as_bytes(text), register_of(Quantity::volts, 1), is_low_word_first_[address]);
      return second_phase > 50 ? "it has more phases than one" : "";
    }
    const std::string model = try_read(link, {address, model_register, 1, modbus::Table::holding});
    return !model.empty() && modbus::register_in(as_bytes(model), 0) == sdm120_code ? "it says that it is an SDM120"
                                                                                    : "";
  }

  [[nodiscard]] double value_in(Bytes reply, std::size_t phase, Quantity quantity) const override {
    return float_in(reply, register_of(quantity, phase) - bus_kind().first_register, is_low_word_first_[reply.front()]);
  }

  std::bitset<256> is_low_word_first_;  // By address.
};

}  // namespace

std::unique_ptr<Driver> make_driver(std::size_t phases, const Request& request) {
  return std::make_unique<RailDriver>(kind_of(phases, request.quantities), request);
}

}  // namespace powermeter::eastron
