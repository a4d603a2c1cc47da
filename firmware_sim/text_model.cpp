#include "firmware_sim/text_model.hpp"

#include <cmath>

#include <fmt/core.h>

#include "firmware_sim/printing_model.hpp"

namespace powermeter::sim {
namespace {

/// An Arduino with a current sensor on 12 V, and a shunt of 0.1 ohms.
class Sketch final : public PrintingModel {
 public:
  Sketch(const ModelSetup& setup, std::size_t shape) : PrintingModel(setup, shape == 4 ? 2 : 1), shape_(shape) {}

  [[nodiscard]] std::vector<int> fitted_lines() const override {
    return shape_ == 4 ? std::vector{0, 1} : std::vector{0};
  }

 private:
  std::string print(std::vector<double>& watts, double /*uptime*/) override {
    std::string text = printed() == 0 ? "Power sketch 1.0\r\nFound 1 sensor at 64\r\n\r\n" : "";
    for (int sensor = 1; double& own : watts) {
      const double milliwatts = std::round(1000 * (own + setup_.noise / 100 * random_.noise()));
      const double milliamperes = milliwatts / 12;
      const double shunt = milliamperes / 10;
      own = milliwatts / 1000;
      if (shape_ == 0) {
        text += fmt::format(
            "Bus Voltage:   12.00 V\r\nShunt Voltage: {:.2f} mV\r\nCurrent:       {:.2f} mA\r\nPower:         {:.2f} "
            "mW\r\n\r\n",
            shunt, milliamperes, milliwatts);
      } else if (shape_ == 1) {
        text += fmt::format(
            "Shunt Voltage [mV]: {:.2f}\r\nBus Voltage [V]: 12.00\r\nCurrent[mA]: {:.2f}\r\nBus Power [mW]: "
            "{:.2f}\r\nAll is well\r\n\r\n",
            shunt, milliamperes, milliwatts);
      } else if (shape_ == 2) {
        text +=
            fmt::format("{}12.000\t{:.3f}\t{:.3f}\t{:.3f}\n",
                        printed() % 20 == 0 ? "\nBUS\tSHUNT\tCURRENT\tPOWER\n" : "", shunt, milliamperes, milliwatts);
      } else {
        text += fmt::format("{:2} {} INA226 12.0000V {:.4f}mV {:.4f}mA {:.4f}mW\n", sensor, 63 + sensor, shunt,
                            milliamperes, milliwatts);
      }
      ++sensor;
    }
    return text;
  }

  std::size_t shape_;
};

}  // namespace

std::unique_ptr<Model> make_text(const ModelSetup& setup) {
  return std::make_unique<Sketch>(setup,
                                  choice_of(setup, "shape", {"labels", "brackets", "columns", "rows", "two-rows"}));
}

}  // namespace powermeter::sim
