#include "firmware_sim/ardupower2_model.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <powermeter/error.hpp>

namespace powermeter::sim {
namespace {

constexpr double seconds_per_conversion = 124e-6;
constexpr double avr_baud_ratio = 16e6 / 8 / 17 / 115200;
// The transmit buffer and the byte on its way out.
constexpr double waiting_bytes = 65;
constexpr int phantom_line = 214 % 64;

struct FittedProbe {
  int line = 0;
  int type = 0;
  int voltage_code = 0;
  double volts = 0;

  [[nodiscard]] double amperes_per_volt() const { return type == 1 ? 10 : 20; }
};

/// In falling line order, as the board finds them.
std::vector<FittedProbe> parse_probes(const std::string& list) {
  const std::vector<std::string> rails{"12", "5", "3.3", "230"};
  const std::vector<std::string> items = fields_of(list == "none" ? "" : list, ',');
  std::vector<FittedProbe> probes;
  for (int line = 14; line >= 0; --line) {
    for (int kind = 0; kind < 8; ++kind) {
      const std::string& rail = rails[static_cast<std::size_t>(kind / 2)];
      const bool is_listed =
          std::count(items.begin(), items.end(), fmt::format("{}:{}:{}", line, kind % 2 == 1 ? 20 : 40, rail)) > 0;
      if (is_listed && (probes.empty() || probes.back().line != line))
        probes.push_back({line, kind % 2, 1 + kind / 2, std::stod(rail)});
    }
  }
  if (!items.empty() && items.back() == "phantom") probes.push_back({phantom_line, 0, 3, 3.3});
  if (probes.size() != items.size())
    throw InputError("--probes takes such as 0:20:12,7:40:3.3: lines 0 to 14, 20 or 40 A, and 12, 5, 3.3 or 230 V");
  return probes;
}

class Ardupower2 final : public Model {
 public:
  explicit Ardupower2(const ModelSetup& setup)
      : Model(setup, 8 / (setup.baud * avr_baud_ratio * setup.speed)),
        probes_(parse_probes(setup_.options.at("probes"))) {
    for (const FittedProbe& probe : probes_) {
      if (probe.line != phantom_line) lines_.push_back(probe.line);
    }
  }

  void receive(std::uint8_t byte, double seconds) override {
    const int command = byte % 64 - '0';
    if (command < 0 || command > 4) return;
    is_streaming_ = false;
    if (command == 2) {
      put(static_cast<int>(probes_.size()), seconds);
      for (const FittedProbe& probe : probes_) {
        for (const int value : {probe.type, probe.voltage_code, probe.line}) put(value, seconds);
      }
    } else if (command == 4) {
      next_frame_ = seconds;
      send_frame();
    } else {
      put(command, seconds);
      if (command == 1) leave_streaming(seconds);
    }
  }

  void run_until(double seconds) override {
    while (is_streaming_ && !probes_.empty() && next_frame_ <= seconds) send_frame();
  }

  void reboot(double /*seconds*/) override { is_streaming_ = false; }

  void leave_streaming(double seconds) override {
    is_streaming_ = true;
    next_frame_ = seconds;
    if (!load_began_) load_began_ = seconds;
  }

  [[nodiscard]] std::vector<int> fitted_lines() const override { return lines_; }

  [[nodiscard]] std::vector<Sensor> sensors() const override {
    std::vector<Sensor> sensors;
    sensors.reserve(probes_.size());
    for (const FittedProbe& probe : std::span(probes_).first(lines_.size()))
      sensors.push_back({probe.volts, -204.8 / probe.amperes_per_volt(), 512});
    return sensors;
  }

  [[nodiscard]] std::string state() const override { return is_streaming_ ? "streaming" : "stopped"; }

 private:
  void put(int value, double seconds) { uart_.send(std::array{static_cast<std::uint8_t>(value)}, seconds); }

  void send_frame() {
    // The converter waits whenever its two bytes would not fit in the buffer.
    const auto readings = static_cast<double>(probes_.size());
    const double lasts =
        std::max(readings * seconds_per_conversion / setup_.speed,
                 uart_.idle_at() + (2 * readings - waiting_bytes) * uart_.seconds_per_byte() - next_frame_);
    const double began = next_frame_;
    const double load_seconds = began - load_began_.value_or(0);
    setup_.load.mean_watts(load_seconds, load_seconds + lasts, load_watts_);
    next_frame_ += lasts;

    watts_.clear();
    for (const FittedProbe& probe : probes_) {
      const double watts = probe.line == phantom_line ? 0 : load_watts_[static_cast<std::size_t>(probe.line)];
      const double output_volts = 2.5 - (std::isnan(watts) ? 0 : watts) / probe.volts / probe.amperes_per_volt();
      const int count = static_cast<int>(
          std::clamp(std::round(output_volts * 1024 / 5 + setup_.noise * random_.noise()), 0.0, 1023.0));
      put(count / 32 + (watts_.empty() ? 32 : 0), began);
      put(count % 32, began);
      watts_.push_back(-probe.amperes_per_volt() * (count * 5.0 / 1024 - 2.5) * probe.volts);
    }
    if (setup_.on_frame) setup_.on_frame({next_frame_, lines_, std::span(watts_).first(lines_.size())});
  }

  std::vector<FittedProbe> probes_;
  std::vector<int> lines_;
  bool is_streaming_ = false;
  double next_frame_ = 0;
  std::optional<double> load_began_;
  std::vector<double> load_watts_ = std::vector<double>(15);
  std::vector<double> watts_;
};

}  // namespace

std::unique_ptr<Model> make_ardupower2(const ModelSetup& setup) {
  return std::make_unique<Ardupower2>(setup);
}

}  // namespace powermeter::sim
