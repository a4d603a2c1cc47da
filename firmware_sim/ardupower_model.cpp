#include "firmware_sim/ardupower_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace powermeter::sim {
namespace {

constexpr int line_count = 16;
// The nearest that a 16 MHz AVR gets to 115,200 baud.
constexpr double true_baud_ratio = 16e6 / 8 / 17 / 115200;

class Ardupower final : public Model {
 public:
  explicit Ardupower(const ModelSetup& setup) : Model(setup, 10 / (setup.baud * true_baud_ratio * setup.speed)) {
    constexpr std::array rails{12.0, 12.0, 12.0, 12.0, 12.0, 12.0, 12.0, 12.0,
                               12.0, 12.0, 12.0, 12.0, 5.0,  5.0,  5.0,  3.3};
    for (const double volts : rails) {
      const double slope = std::round(random_.between(66, 72) * 100) / 100;
      sensors_.push_back({volts, slope, std::round(random_.between(187, 200) * 100) / 100});
    }
  }

  void receive(std::uint8_t byte, double seconds) override {
    if (!high_byte_) {
      high_byte_ = byte;
      return;
    }
    select(*high_byte_ * 256U + byte, seconds);
    high_byte_.reset();
  }

  void run_until(double seconds) override {
    while (!lines_.empty() && std::max(uart_.idle_at(), selected_at_) <= seconds) send_frame();
  }

  void reboot(double seconds) override {
    high_byte_.reset();
    select(0, seconds);
  }

  void leave_streaming(double seconds) override { select(0xFFFF, seconds); }
  [[nodiscard]] std::vector<Sensor> sensors() const override { return sensors_; }
  [[nodiscard]] std::string state() const override { return lines_.empty() ? "stopped" : "streaming"; }

 private:
  void select(unsigned mask, double seconds) {
    lines_.clear();
    for (int line = 0; line < line_count; ++line, mask /= 2) {
      if (mask % 2 == 1) lines_.push_back(line);
    }
    selected_at_ = seconds;
    if (!lines_.empty() && !load_began_) load_began_ = seconds;
  }

  int convert(int line) {
    const Sensor& sensor = sensors_[static_cast<std::size_t>(line)];
    const double watts = load_watts_[static_cast<std::size_t>(line)];
    const double level = (std::isnan(watts) ? 0 : watts) / sensor.volts * sensor.counts_per_ampere + sensor.zero_count;
    const double count = std::clamp(std::round(level + setup_.noise * random_.noise()), 0.0, 1023.0);
    watts_.push_back((count - sensor.zero_count) / sensor.counts_per_ampere * sensor.volts);
    return static_cast<int>(count);
  }

  void send_frame() {
    const double begins = std::max(uart_.idle_at(), selected_at_);
    const double lasts = std::ceil(1.5 * static_cast<double>(lines_.size())) * uart_.seconds_per_byte();
    const double load_seconds = begins - load_began_.value_or(0);
    setup_.load.mean_watts(load_seconds, load_seconds + lasts, load_watts_);

    watts_.clear();
    bytes_.clear();
    const auto put = [&](int value) { bytes_.push_back(static_cast<std::uint8_t>(value)); };
    for (std::size_t index = 0; index < lines_.size(); index += 2) {
      const int first = convert(lines_[index]);
      put(first % 128 + (index == 0 ? 128 : 0));
      if (index + 1 == lines_.size()) {
        put(first / 128);
      } else {
        const int second = convert(lines_[index + 1]);
        put(second % 128);
        put(first / 128 * 8 + second / 128);
      }
    }
    const double ends = uart_.send(bytes_, begins);
    if (setup_.on_frame) setup_.on_frame({ends, lines_, watts_});
  }

  std::vector<Sensor> sensors_;
  std::optional<std::uint8_t> high_byte_;
  std::vector<int> lines_;
  double selected_at_ = 0;
  std::optional<double> load_began_;
  std::vector<double> load_watts_ = std::vector<double>(line_count);
  std::vector<double> watts_;
  std::vector<std::uint8_t> bytes_;
};

}  // namespace

std::unique_ptr<Model> make_ardupower(const ModelSetup& setup) {
  return std::make_unique<Ardupower>(setup);
}

}  // namespace powermeter::sim
