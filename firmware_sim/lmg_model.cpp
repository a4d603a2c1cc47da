#include "firmware_sim/lmg_model.hpp"

#include <charconv>
#include <cmath>
#include <cstring>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/transport/file.hpp"
#include "firmware_sim/random.hpp"

namespace powermeter::sim {
namespace {

constexpr std::size_t channels = 4;
constexpr float no_value = 9.91e37F;
// A true cycle spans whole mains periods, so it is a little off its setting.
constexpr double cycle_ratio = 1.0003;

bool choice(const ModelSetup& setup, const std::string& name, std::string_view off, std::string_view on) {
  const std::string& value = setup.options.at(name);
  if (value != off && value != on) throw InputError(fmt::format("--{} must be {} or {}", name, off, on));
  return value == on;
}

class Lmg450 final : public Model {
 public:
  explicit Lmg450(ModelSetup setup)
      : setup_(std::move(setup)),
        uart_(10 / (setup_.baud * setup_.speed)),
        random_(setup_.seed),
        end_of_string_(choice(setup_, "eos", "lf", "crlf") ? "\r\n" : "\n"),
        echoes_(choice(setup_, "echo", "off", "on")) {}

  Uart& uart() override { return uart_; }

  void set_load(Load load, double seconds) override {
    run_until(seconds);
    measure_until(seconds);
    setup_.load = std::move(load);
  }

  void receive(std::uint8_t byte, double seconds) override {
    if (echoes_) uart_.send({&byte, 1}, seconds);
    if (byte != '\n') {
      if (byte != '\r' && command_.size() < 1024) command_ += static_cast<char>(byte);
      return;
    }
    const std::string line = std::exchange(command_, {});
    bool is_action = false;
    for (std::size_t at = 0, end = 0; at < line.size(); at = end + 1) {
      end = std::min(line.find(';', at), line.size());
      panel_.is_remote = true;
      if (!execute(std::string_view(line).substr(at, end - at), is_action, seconds)) panel_.has_error = true;
    }
  }

  void run_until(double seconds) override {
    while (panel_.is_continuous && cycle_began_ + cycle() <= seconds) end_cycle();
  }

  void reboot(double /*seconds*/) override {
    panel_ = {};
    command_.clear();
  }

  void leave_streaming(double seconds) override {
    for (const char letter :
         std::string_view(":SYST:LANG SHORT\nCYCL 0.05\nFRMT PACKED\nACTN;P1?;P2?;P3?;P4?\nCONT ON\n")) {
      receive(static_cast<std::uint8_t>(letter), seconds);
    }
  }

  [[nodiscard]] std::string state() const override {
    return fmt::format("{}, {}, {}", panel_.is_continuous ? "streaming" : "stopped",
                       panel_.is_packed ? "packed" : "ASCII", panel_.is_remote ? "remote" : "local");
  }

 private:
  struct Panel {
    bool is_remote = false;
    bool is_short_language = false;
    bool is_packed = false;
    bool is_continuous = false;
    bool has_error = false;
    double cycle_seconds = 0.5;
    std::vector<int> action;
  };

  [[nodiscard]] double cycle() const { return panel_.cycle_seconds * cycle_ratio / setup_.speed; }

  double reply(const std::string& text, double seconds) {
    return uart_.send(
        as_bytes((panel_.is_packed ? fmt::format("#5{:05}{}", text.size(), text) : text) + end_of_string_), seconds);
  }

  /// Returns whether the meter knows the command.
  bool execute(std::string_view command, bool& is_action, double seconds) {
    if (command == "*IDN?") {
      reply(setup_.options.at("identity"), seconds);
    } else if (command == "*OPC?") {
      reply("1", seconds);
    } else if (command == "*CLS") {
      panel_.has_error = false;
    } else if (command == (panel_.is_short_language ? "ERRALL?" : ":SYST:ERR:ALL?")) {
      reply(std::exchange(panel_.has_error, false) ? "-100,\"Command error\"" : "0,\"No error\"", seconds);
    } else if (!panel_.is_short_language) {
      panel_.is_short_language = command == ":SYST:LANG SHORT";
      return panel_.is_short_language;
    } else {
      return execute_short(command, is_action, seconds);
    }
    return true;
  }

  bool execute_short(std::string_view command, bool& is_action, double seconds) {
    if (command == "CONT ON" || command == "CONT OFF") {
      panel_.is_continuous = command == "CONT ON";
      cycle_began_ = seconds;
      if (panel_.is_continuous && !load_began_) load_began_ = seconds;
    } else if (command == "FRMT PACKED" || command == "FRMT ASCII") {
      panel_.is_packed = command == "FRMT PACKED";
    } else if (command.starts_with("CYCL ")) {
      double cycle = 0;
      std::from_chars(command.data() + 5, command.data() + command.size(), cycle);
      if (!(cycle >= 0.05 && cycle <= 60)) return false;
      panel_.cycle_seconds = cycle;
    } else if (command == "ACTN") {
      is_action = true;
      panel_.action.clear();
    } else if (is_action && command.size() == 3 && command[0] == 'P' && command[1] >= '1' && command[1] <= '4' &&
               command[2] == '?') {
      panel_.action.push_back(command[1] - '1');
    } else if (command == "GTL") {
      panel_.is_remote = false;
    } else if (command == "LANG SCPI") {
      panel_.is_short_language = false;
    } else {
      return false;
    }
    return true;
  }

  /// Adds the present load's share to the mean of this cycle.
  void measure_until(double seconds) {
    if (measured_until_ <= cycle_began_) cycle_watts_.assign(channels, 0);
    const double from = std::max(measured_until_, cycle_began_);
    if (!panel_.is_continuous || seconds <= from) return;
    std::vector<double> watts(channels);
    setup_.load.mean_watts(from - load_began_.value_or(0), seconds - load_began_.value_or(0), watts);
    for (std::size_t line = 0; line < channels; ++line) cycle_watts_[line] += watts[line] * (seconds - from) / cycle();
    measured_until_ = seconds;
  }

  void end_cycle() {
    measure_until(cycle_began_ + cycle());
    cycle_began_ += cycle();

    std::string payload;
    std::vector<double> watts;
    for (const int channel : panel_.action) {
      const auto reading =
          static_cast<float>(cycle_watts_[static_cast<std::size_t>(channel)] + setup_.noise / 100 * random_.noise());
      watts.push_back(reading);
      const float sent = std::isnan(reading) ? no_value : reading;
      std::uint32_t bits = 0;
      std::memcpy(&bits, &sent, sizeof bits);
      if (panel_.is_packed) {
        for (int byte = 0; byte < 4; ++byte, bits /= 256) payload += static_cast<char>(bits % 256);
      } else {
        payload += fmt::format("{}{:.5E}", payload.empty() ? "" : ";", sent);
      }
    }
    if (payload.empty()) return;
    const double ends = reply(payload, cycle_began_);
    if (setup_.on_frame && panel_.is_packed) setup_.on_frame({ends, panel_.action, watts});
  }

  ModelSetup setup_;
  Uart uart_;
  Random random_;
  std::string end_of_string_;
  bool echoes_;
  Panel panel_;
  std::string command_;
  double cycle_began_ = 0;
  double measured_until_ = 0;
  std::vector<double> cycle_watts_;
  std::optional<double> load_began_;
};

}  // namespace

std::unique_ptr<Model> make_lmg450(ModelSetup setup) {
  return std::make_unique<Lmg450>(std::move(setup));
}

}  // namespace powermeter::sim
