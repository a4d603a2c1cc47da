#include "firmware_sim/eastron_model.hpp"

#include <cstring>

#include "firmware_sim/mains.hpp"

namespace powermeter::sim {
namespace {

class Eastron final : public ModbusModel {
 public:
  Eastron(const ModelSetup& setup, std::size_t phases)
      : ModbusModel(setup, phases, 0.055, -1),
        is_single_phase_(phases == 1),
        low_word_(1 - choice_of(setup, "words", {"high", "low"})) {}

 private:
  Registers registers_for(std::span<double> watts) override {
    Registers registers(80);
    const auto put = [&](std::size_t place, double value) {
      const auto single = static_cast<float>(value);
      std::uint32_t bits = 0;
      std::memcpy(&bits, &single, sizeof bits);
      registers[place + low_word_] = static_cast<std::uint16_t>(bits % 65536);
      registers[place + 1 - low_word_] = static_cast<std::uint16_t>(bits / 65536);
    };
    double total = 0;
    for (std::size_t place = 0; double& phase : watts) {
      total += phase = static_cast<float>(phase);
      const auto [active, volts, amperes, apparent, reactive, factor, hertz] = on_mains(phase);
      for (std::size_t row = 0; const double value : {volts, amperes, active, apparent, reactive, factor})
        put(place + 6 * row++, value);
      put(70, hertz);
      place += 2;
    }
    if (!is_single_phase_) put(52, total);
    return registers;
  }

  [[nodiscard]] Registers read(const Request& request, const Registers& inputs) const override {
    if (request.function == 3 && request.first == 0xFC02 && is_single_phase_) return {0x0020};
    return request.first % 2 == 0 && request.count % 2 == 0 ? ModbusModel::read(request, inputs) : Registers();
  }

  bool is_single_phase_;
  std::size_t low_word_;
};

}  // namespace

std::unique_ptr<Model> make_eastron(const ModelSetup& setup, std::size_t phases) {
  return std::make_unique<Eastron>(setup, phases);
}

}  // namespace powermeter::sim
