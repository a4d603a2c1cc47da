#include "firmware_sim/ardupower2_model.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "firmware_sim/random.hpp"

namespace powermeter::sim {
namespace {

// Made up: all that is known is that the converter is slower than the line.
constexpr double seconds_per_conversion = 0.0002;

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
  if (probes.size() != items.size())
    throw InputError("--probes takes such as 0:20:12,7:40:3.3: lines 0 to 14, 20 or 40 A, and 12, 5, 3.3 or 230 V");
  return probes;
}

class Ardupower2 final : public Model {
 public:
  explicit Ardupower2(ModelSetup setup)
      : setup_(std::move(setup)),
        probes_(parse_probes(setup_.options.at("probes"))),
        uart_(8 / (setup_.baud * setup_.speed)),
        random_(setup_.seed) {
    for (const FittedProbe& probe : probes_) lines_.push_back(probe.line);
  }

  Uart& uart() override { return uart_; }
  void set_load(Load load, double /*seconds*/) override { setup_.load = std::move(load); }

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
    for (const FittedProbe& probe : probes_) sensors.push_back({probe.volts, -204.8 / probe.amperes_per_volt(), 512});
    return sensors;
  }

  [[nodiscard]] std::string state() const override { return is_streaming_ ? "streaming" : "stopped"; }

 private:
  double put(int value, double seconds) { return uart_.send(std::array{static_cast<std::uint8_t>(value)}, seconds); }

  void send_frame() {
    const double lasts = static_cast<double>(probes_.size()) *
                         std::max(seconds_per_conversion / setup_.speed, 2 * uart_.seconds_per_byte());
    const double load_seconds = next_frame_ - load_began_.value_or(0);
    setup_.load.mean_watts(load_seconds, load_seconds + lasts, load_watts_);
    next_frame_ += lasts;

    watts_.clear();
    double ends = next_frame_;
    for (const FittedProbe& probe : probes_) {
      const double watts = load_watts_[static_cast<std::size_t>(probe.line)];
      const double output_volts = 2.5 - (std::isnan(watts) ? 0 : watts) / probe.volts / probe.amperes_per_volt();
      const int count = static_cast<int>(
          std::clamp(std::round(output_volts * 1024 / 5 + setup_.noise * random_.noise()), 0.0, 1023.0));
      put(count / 32 + (watts_.empty() ? 32 : 0), next_frame_);
      ends = put(count % 32, next_frame_);
      watts_.push_back(-probe.amperes_per_volt() * (count * 5.0 / 1024 - 2.5) * probe.volts);
    }
    if (setup_.on_frame) setup_.on_frame({ends, lines_, watts_});
  }

  ModelSetup setup_;
  std::vector<FittedProbe> probes_;
  Uart uart_;
  Random random_;
  std::vector<int> lines_;
  bool is_streaming_ = false;
  double next_frame_ = 0;
  std::optional<double> load_began_;
  std::vector<double> load_watts_ = std::vector<double>(15);
  std::vector<double> watts_;
};

}  // namespace

std::unique_ptr<Model> make_ardupower2(ModelSetup setup) {
  return std::make_unique<Ardupower2>(std::move(setup));
}

}  // namespace powermeter::sim
