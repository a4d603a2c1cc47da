#include "firmware_sim/pzem_model.hpp"

#include <cmath>

#include "firmware_sim/mains.hpp"

namespace powermeter::sim {
namespace {

class Pzem final : public ModbusModel {
 public:
  explicit Pzem(const ModelSetup& setup) : ModbusModel(setup, 1, 0, 0xF8) {}

 private:
  Registers registers_for(std::span<double> watts) override {
    const auto whole = [](double value) {
      return static_cast<std::uint32_t>(std::lround(std::fmin(std::fmax(value, 0), 4e9)));
    };
    const std::array<double, 7> load = on_mains(watts[0]);
    const std::uint32_t tenths = whole(10 * load[0]);
    const std::uint32_t milliamperes = whole(1000 * load[2]);
    watts[0] = tenths / 10.0;
    Registers registers;
    for (const std::uint32_t word :
         {whole(10 * load[1] + 5 * setup_.noise * random_.noise()), milliamperes, milliamperes / 65536, tenths,
          tenths / 65536, 38U, 0U, whole(10 * load[6]), whole(100 * load[5]), 0U})
      registers.push_back(static_cast<std::uint16_t>(word));
    return registers;
  }
};

}  // namespace

std::unique_ptr<Model> make_pzem(const ModelSetup& setup) {
  return std::make_unique<Pzem>(setup);
}

}  // namespace powermeter::sim
