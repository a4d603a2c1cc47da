#include "firmware_sim/smartpower3_model.hpp"

#include <cmath>

#include <fmt/core.h>

#include "firmware_sim/printing_model.hpp"

namespace powermeter::sim {
namespace {

class SmartPower3 final : public PrintingModel {
 public:
  explicit SmartPower3(const ModelSetup& setup)
      : PrintingModel(setup, 1), age_(choice_of(setup, "firmware", {"2.2", "1.7", "1.6"})) {}

 private:
  /// The load is that of the input, and the outputs have most of it.
  std::string print(std::vector<double>& watts, double uptime) override {
    const double input = std::fmax(watts[0] + setup_.noise / 100 * random_.noise(), 0);
    watts = {input, 0.6 * input, 0.3 * input};
    std::string line = fmt::format("{:010}", std::llround(1000 * uptime) % (1LL << 32));
    for (std::size_t place = 0; const long millivolts : {19000, 12000, 12000}) {
      const long milliamperes = std::lround(std::fmin(1e6 * watts[place] / static_cast<double>(millivolts), 9999));
      const long milliwatts = millivolts * milliamperes / 1000;
      line +=
          fmt::format(",{:05},{:04},{:05},{}", millivolts, milliamperes, milliwatts % 65536, place == 0 ? "0" : "1,00");
      watts[place++] = static_cast<double>(milliwatts) / 1000;
    }
    if (age_ < 2) {
      line += ',';
      int sum = 0;
      int bits = 0;
      for (const char letter : line) {
        sum = (sum + letter) % 256;
        bits ^= letter;
      }
      line += fmt::format("{:02x},{:02x}", age_ == 1 ? 256 - sum : (256 - sum) % 256, bits);
    }
    return line + (age_ == 0 ? "\r\n" : "\n\r");
  }

  std::size_t age_;
};

}  // namespace

std::unique_ptr<Model> make_smartpower3(const ModelSetup& setup) {
  return std::make_unique<SmartPower3>(setup);
}

}  // namespace powermeter::sim
