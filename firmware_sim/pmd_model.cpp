#include "firmware_sim/pmd_model.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "drivers/base/file.hpp"

namespace powermeter::sim {
namespace {

constexpr int power_up_baud = 115200;
constexpr double clock_hertz = 2934500;
constexpr std::array<int, 4> pmd_lines{0, 1, 2, 3};

class Pmd final : public Model {
 public:
  explicit Pmd(const ModelSetup& setup) : Model(setup, 0) { set_baud(power_up_baud); }

  void receive(std::uint8_t byte, double seconds) override {
    command_.push_back(byte);
    const int code = command_.front();
    if (command_.size() < (code == 7 ? 4U : code == 8 ? 17U : 1U)) return;
    if (code == 0) {
      uart_.send(as_bytes("ElmorLabs PMD-USB"), seconds);
    } else if (code == 7) {
      is_streaming_ = command_[1] == 1 && command_[2] == 2 && command_[3] == 255;
      next_frame_ = seconds;
      if (is_streaming_ && !load_began_) load_began_ = seconds;
    } else if (code == 8) {
      set_baud(std::clamp(command_[1] + 256 * command_[2] + 65536 * command_[3], 1200, 2000000));
    } else if (code == 5 || code == 0xF0 || code == 0xF1) {
      is_spoilt_ = true;
    }
    command_.clear();
  }

  void run_until(double seconds) override {
    while (is_streaming_ && next_frame_ <= seconds) send_frame();
  }

  void reboot(double /*seconds*/) override {
    is_streaming_ = false;
    command_.clear();
    set_baud(power_up_baud);
  }

  void leave_streaming(double seconds) override {
    set_baud(setup_.baud);
    for (const int byte : {7, 1, 2, 255}) receive(static_cast<std::uint8_t>(byte), seconds);
  }

  [[nodiscard]] std::optional<int> present_baud() const override { return baud_; }

  [[nodiscard]] std::string state() const override {
    if (is_spoilt_) return "spoilt by a forbidden command";
    return (is_streaming_ ? "streaming at " : "stopped at ") + std::to_string(baud_) + " baud";
  }

 private:
  void set_baud(int baud) {
    baud_ = baud;
    uart_.set_seconds_per_byte(10 / (baud * setup_.speed));
  }

  void put_word(std::int64_t word) {
    bytes_.push_back(static_cast<std::uint8_t>(word & 255));
    bytes_.push_back(static_cast<std::uint8_t>(word >> 8 & 255));
  }

  /// Returns what the level stands for.
  double put_level(double amount, double unit) {
    const double level = std::clamp(std::round(amount / unit + setup_.noise * random_.noise()), -2048.0, 2047.0);
    put_word(16 * static_cast<std::int64_t>(level));
    return level * unit;
  }

  /// Beyond its bytes' own time. As in a real recording, other work delays some frames, and a few by much.
  double pause_ticks() {
    ++frames_;
    return frames_ % 704 == 0 ? 420 : frames_ % 33 == 0 ? 160 : frames_ % 11 == 0 ? 110 : 29;
  }

  void send_frame() {
    const double now = next_frame_;
    next_frame_ += 18 * uart_.seconds_per_byte() + pause_ticks() / clock_hertz / setup_.speed;
    setup_.load.mean_watts(now - load_began_.value_or(0), next_frame_ - load_began_.value_or(0), load_watts_);
    bytes_.clear();
    put_word(static_cast<std::int64_t>(now * setup_.speed * clock_hertz));
    std::array<double, 4> watts{};
    for (std::size_t line = 0; line < watts.size(); ++line) {
      const double volts = put_level(12, 7.568e-3);
      watts.at(line) = volts * put_level(std::isnan(load_watts_[line]) ? 0 : load_watts_[line] / 12, 48.8e-3);
    }
    const double ends = uart_.send(bytes_, now);
    if (setup_.on_frame) setup_.on_frame({ends, pmd_lines, watts});
  }

  int baud_ = 0;
  std::vector<std::uint8_t> command_;
  bool is_streaming_ = false;
  bool is_spoilt_ = false;
  double next_frame_ = 0;
  std::uint64_t frames_ = 0;
  std::optional<double> load_began_;
  std::vector<double> load_watts_ = std::vector<double>(4);
  std::vector<std::uint8_t> bytes_;
};

}  // namespace

std::unique_ptr<Model> make_pmd(const ModelSetup& setup) {
  return std::make_unique<Pmd>(setup);
}

}  // namespace powermeter::sim
