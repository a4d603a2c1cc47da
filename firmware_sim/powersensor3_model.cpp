#include "firmware_sim/powersensor3_model.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include <powermeter/error.hpp>

#include "drivers/base/file.hpp"

namespace powermeter::sim {
namespace {

constexpr double rail_volts = 12;
constexpr double usb_seconds_per_byte = 1e-6;

struct StoredSensor {
  std::string type;
  std::string pair_name;
  float reference = 0;
  float sensitivity = 0;
  bool is_in_use = false;

  [[nodiscard]] std::string record() const {
    std::string bytes = type;
    bytes.resize(16);
    (bytes += pair_name).resize(32);
    for (const float number : {reference, sensitivity}) {
      std::uint32_t bits = 0;
      std::memcpy(&bits, &number, sizeof bits);
      for (int byte = 0; byte < 4; ++byte, bits /= 256) bytes += static_cast<char>(bits % 256);
    }
    return bytes + (is_in_use ? '\1' : '\0');
  }
};

class PowerSensor3 final : public Model {
 public:
  explicit PowerSensor3(const ModelSetup& setup)
      : Model(setup, usb_seconds_per_byte / setup.speed),
        step_micros_(std::array{50.0, 1e6 / 18000, 29.3}.at(choice_of(setup_, "board", {"f411", "f401", "f407"}))) {
    const std::vector<std::string> pairs = fields_of(setup_.options.at("pairs"), ',');
    if (pairs.size() != 4) throw InputError("--pairs takes four words, such as on,gpu,off,off");
    for (const std::string& pair : pairs) {
      const std::string name = pair == "on" || pair == "off" ? "" : pair;
      const auto line = static_cast<int>(sensors_.size() / 2);
      // Every other current sensor is fitted the wrong way round.
      sensors_.push_back({"MLX10", name, static_cast<float>(random_.between(1.6, 1.7)), line % 2 == 0 ? 0.12F : -0.12F,
                          pair != "off"});
      sensors_.push_back({"Voltage", name, 0, static_cast<float>(random_.between(0.19, 0.21)), pair != "off"});
      if (pair != "off") lines_.push_back(line);
    }
  }

  void receive(std::uint8_t byte, double seconds) override {
    if (records_sent_ > 0 || byte == 'R') {
      send_record(seconds);
    } else if (byte == 'S') {
      leave_streaming(seconds);
    } else if (byte == 'T' || byte == 'X') {
      is_streaming_ = false;
      is_spoilt_ = is_spoilt_ || is_marker_pending_;
      if (byte == 'X') uart_.send(as_bytes("\xFF\x3F\xFF\x3F"), seconds + 0.1);
    } else if (byte == 'M') {
      is_marker_pending_ = true;
    } else if (byte == 'V') {
      uart_.send(as_bytes("F411-1.6.1\r\n"), seconds);
    } else if (byte == 'W' || byte == 'Y' || byte == 'Z') {
      is_spoilt_ = true;
    }
  }

  void run_until(double seconds) override {
    if (records_sent_ > 0 && seconds > record_sent_at_ + 2) reboot(seconds);
    while (is_streaming_ && time_of(frame_number_) <= seconds) send_frame();
  }

  void reboot(double /*seconds*/) override {
    is_streaming_ = false;
    is_marker_pending_ = false;
    records_sent_ = 0;
  }

  void leave_streaming(double seconds) override {
    is_streaming_ = true;
    frame_number_ = static_cast<std::int64_t>(seconds / time_of(1)) + 1;
    if (!load_began_) load_began_ = seconds;
  }

  [[nodiscard]] std::vector<int> fitted_lines() const override { return lines_; }

  [[nodiscard]] std::string state() const override {
    return is_spoilt_          ? "spoilt by a forbidden command"
           : records_sent_ > 0 ? "waiting for a byte"
           : is_streaming_     ? "streaming"
                               : "stopped";
  }

 private:
  [[nodiscard]] double time_of(std::int64_t frame) const {
    return static_cast<double>(frame) * step_micros_ / 1e6 / setup_.speed;
  }

  void send_record(double seconds) {
    const bool is_done = records_sent_ == sensors_.size();
    uart_.send(as_bytes(is_done ? "D" : sensors_[records_sent_].record()), seconds);
    records_sent_ = is_done ? 0 : records_sent_ + 1;
    record_sent_at_ = seconds;
  }

  void put_word(std::size_t id, int level, bool has_flag) {
    bytes_.push_back(static_cast<std::uint8_t>(128 + 16 * static_cast<int>(id) + level / 64));
    bytes_.push_back(static_cast<std::uint8_t>((has_flag ? 64 : 0) + level % 64));
  }

  /// Returns what the sensor's level stands for.
  double put_sensor(std::size_t id, double amount) {
    const StoredSensor& sensor = sensors_[id];
    const double volts = amount * static_cast<double>(sensor.sensitivity) + static_cast<double>(sensor.reference);
    const double level = std::clamp(std::round(volts / 3.3 * 1023 + setup_.noise * random_.noise()), 0.0, 1023.0);
    // An input with nothing on it floats to full scale.
    put_word(id, sensor.is_in_use ? static_cast<int>(level) : 1023,
             id == 0 && std::exchange(is_marker_pending_, false));
    return (3.3 * level / 1023 - static_cast<double>(sensor.reference)) / static_cast<double>(sensor.sensitivity);
  }

  void send_frame() {
    const double now = time_of(frame_number_);
    setup_.load.mean_watts(now - time_of(1) - load_began_.value_or(0), now - load_began_.value_or(0), load_watts_);
    bytes_.clear();
    watts_.clear();
    put_word(7, static_cast<int>(static_cast<std::int64_t>(static_cast<double>(frame_number_++) * step_micros_) % 1024),
             true);
    for (std::size_t pair = 0; pair < 4; ++pair) {
      const double amperes = put_sensor(2 * pair, std::isnan(load_watts_[pair]) ? 0 : load_watts_[pair] / rail_volts);
      const double volts = put_sensor(2 * pair + 1, rail_volts);
      if (sensors_[2 * pair].is_in_use) watts_.push_back(amperes * volts);
    }
    const double ends = uart_.send(bytes_, now);
    if (setup_.on_frame) setup_.on_frame({ends, lines_, watts_});
  }

  double step_micros_;
  std::vector<StoredSensor> sensors_;
  std::vector<int> lines_;
  bool is_streaming_ = false;
  bool is_marker_pending_ = false;
  bool is_spoilt_ = false;
  std::size_t records_sent_ = 0;
  double record_sent_at_ = 0;
  std::int64_t frame_number_ = 0;
  std::optional<double> load_began_;
  std::vector<double> load_watts_ = std::vector<double>(4);
  std::vector<double> watts_;
  std::vector<std::uint8_t> bytes_;
};

}  // namespace

std::unique_ptr<Model> make_powersensor3(const ModelSetup& setup) {
  return std::make_unique<PowerSensor3>(setup);
}

}  // namespace powermeter::sim
