#include "firmware_sim/yokogawa_model.hpp"

#include <cmath>
#include <deque>
#include <numeric>

#include <fmt/core.h>

#include "drivers/base/file.hpp"
#include "drivers/base/strings.hpp"
#include "firmware_sim/cycle_mean.hpp"
#include "firmware_sim/mains.hpp"

namespace powermeter::sim {
namespace {

constexpr std::array<std::string_view, 7> yokogawa_functions{"P", "U", "I", "S", "Q", "LAMBDA", "FU"};

/// Five digits, and an exponent that is a multiple of three.
std::string engineering(double value) {
  if (std::isnan(value)) return "NAN";
  if (std::isinf(value)) return "INF";
  const int magnitude = value == 0 ? 0 : static_cast<int>(std::floor(std::log10(std::fabs(value))));
  const int exponent = 3 * static_cast<int>(std::floor(magnitude / 3.0));
  return fmt::format("{:.{}f}E{:+03}", value / std::pow(10, exponent), 4 - (magnitude - exponent), exponent);
}

class Yokogawa final : public Model {
 public:
  Yokogawa(const ModelSetup& setup, std::string_view name, std::size_t elements)
      : Model(setup, 10 / (setup.baud * setup.speed)),
        name_(name),
        mean_(setup_.load, elements),
        watts_(elements, std::nan("")) {}

  void set_load(Load load, double seconds) override {
    run_until(seconds);
    mean_.set_load(std::move(load), seconds);
  }

  void receive(std::uint8_t byte, double seconds) override {
    if (!std::exchange(is_measuring_, true)) mean_.begin(seconds);
    received_at_ = std::max(received_at_, seconds) + uart_.seconds_per_byte();
    if (byte != '\n') {
      if (message_.size() < 1024) message_ += static_cast<char>(byte);
      return;
    }
    if (std::erase_if(commands_, [](const Command& command) { return command.text.ends_with('?'); }) > 0)
      fail("410,\"Query INTERRUPTED\"");
    for (std::string& text : fields_of(std::exchange(message_, {}), ';')) {
      if (commands_.size() < 1000) commands_.push_back({std::move(text), received_at_});
    }
  }

  void run_until(double seconds) override {
    while (is_measuring_) {
      const double update = mean_.began() + settings_.cycle_seconds / setup_.speed;
      const bool can_go_on = !commands_.empty() && (commands_.front().text != ":COMM:WAIT 1" || settings_.is_latched);
      const double ready = can_go_on ? std::max(commands_.front().received_at, mean_.began()) : HUGE_VAL;
      if (std::min(ready, update) > seconds) return;
      if (ready < update) {
        execute(commands_.front().text, ready);
        commands_.pop_front();
      } else {
        end_update(update);
      }
    }
  }

  void reboot(double /*seconds*/) override {
    settings_ = {};
    commands_.clear();
  }

  void leave_streaming(double seconds) override {
    for (const char letter : std::string_view(":COMM:REM ON;:STAT:FILT1 FALL;:COMM:WAIT 1;:NUM:NORM:VAL?\n:NUM:N"))
      receive(static_cast<std::uint8_t>(letter), seconds);
  }

  [[nodiscard]] std::string state() const override {
    return fmt::format("stopped, {}{}", settings_.is_remote ? "remote" : "local",
                       settings_.error.empty() ? "" : ", with an error");
  }

 private:
  enum class Panel { fixed, auto_range, averaging, integrating };

  struct Command {
    std::string text;
    double received_at;
  };

  struct Settings {
    bool is_remote = false;
    bool has_headers = true;
    bool latches = false;
    bool is_latched = false;
    double cycle_seconds = 0.25;
    std::size_t item_count = 3;
    std::map<std::size_t, std::string> items{{1, "U,1"}, {2, "I,1"}, {3, "P,1"}};
    std::string error;
  };

  void fail(std::string_view error) {
    if (settings_.error.empty()) settings_.error = error;
  }

  void execute(const std::string& command, double seconds) {
    if (!command.ends_with('?'))
      return set(command.substr(0, command.find(' ')), command.substr(command.find(' ') + 1), seconds);
    const std::optional<std::string> reply = answer(command);
    if (!reply) return fail("113,\"Undefined header\"");
    const bool has_header = settings_.has_headers && (command.starts_with(":VOLT") || command.starts_with(":CURR") ||
                                                      command.starts_with(":MEAS"));
    uart_.send(as_bytes(fmt::format("{}{}\r\n", has_header ? command.substr(0, command.size() - 1) + " " : "", *reply)),
               seconds);
  }

  std::optional<std::string> answer(const std::string& query) {
    if (query == "*IDN?") return fmt::format("YOKOGAWA,{},SIMULATED1,F1.04", name_);
    if (query == ":STAT:EESR?") return std::exchange(settings_.is_latched, false) ? "1" : "0";
    if (query == ":STAT:ERR?") return settings_.error.empty() ? "0,\"No error\"" : std::exchange(settings_.error, {});
    if (query == ":VOLT:AUTO?") return "0";
    if (query == ":CURR:AUTO?") return panel_ == Panel::auto_range ? "1" : "0";
    if (query == ":MEAS:AVER:STATE?") return panel_ == Panel::averaging ? "1" : "0";
    if (query == ":VOLT:RANG?") return "300.0E+00";
    if (query == ":CURR:RANG?") return "500.0E-03";
    if (query != ":NUM:NORM:VAL?") return std::nullopt;
    std::string values;
    for (std::size_t item = 1; item <= settings_.item_count; ++item) {
      const std::vector<std::string> words = fields_of(settings_.items[item], ',');
      const std::size_t element =
          words.size() == 2 ? parse_integer<std::size_t>(words[1]).value_or(0) - 1 : watts_.size();
      const double value = element < watts_.size()
                               ? on_mains(yokogawa_functions, words[0], watts_[element]).value_or(std::nan(""))
                               : std::nan("");
      values.append(item > 1 ? "," : "").append(engineering(value));
    }
    return values;
  }

  void set(const std::string& header, const std::string& value, double seconds) {
    const std::map<std::string, double> rates{{"100MS", 0.1}, {"250MS", 0.25}, {"500MS", 0.5},
                                              {"1S", 1},      {"2S", 2},       {"5S", 5}};
    constexpr std::string_view item = ":NUM:NORM:ITEM";
    if (header == "*CLS") {
      settings_.error.clear();
      settings_.is_latched = false;
    } else if (header == ":COMM:REM") {
      settings_.is_remote = value == "ON";
    } else if (header == ":COMM:HEAD") {
      settings_.has_headers = value == "ON";
    } else if (header == ":STAT:FILT1") {
      settings_.latches = value == "FALL";
    } else if (header == ":RATE" && rates.contains(value)) {
      if (panel_ == Panel::integrating) return fail("813,\"Invalid operation\"");
      settings_.cycle_seconds = rates.at(value);
      mean_.begin(seconds);
    } else if (header == ":NUM:NORM:NUMBER") {
      settings_.item_count = parse_integer<std::uint8_t>(value).value_or(1);
    } else if (header.starts_with(item)) {
      settings_.items[parse_integer<std::uint8_t>(header.substr(item.size())).value_or(0)] = value;
    } else if (header != ":COMM:WAIT" && header != ":NUM:FORM" && header != ":SYST:COMM:COMM") {
      fail("113,\"Undefined header\"");
    }
  }

  void end_update(double seconds) {
    watts_ = mean_.end(seconds);
    std::vector<double> shown;
    for (double& watts : watts_) {
      watts = std::fabs(watts) > range_watts_ ? HUGE_VAL : watts + setup_.noise / 100 * random_.noise();
      shown.push_back(std::isfinite(watts) ? std::stod(engineering(watts)) : std::nan(""));
    }
    settings_.is_latched = settings_.latches;
    std::vector<int> lines(watts_.size());
    std::iota(lines.begin(), lines.end(), 0);
    if (setup_.on_frame && settings_.latches) setup_.on_frame({seconds, lines, shown});
  }

  std::string_view name_;
  double range_watts_ = range_of(setup_);
  Panel panel_ = static_cast<Panel>(choice_of(setup_, "panel", {"fixed", "auto-range", "averaging", "integrating"}));
  CycleMean mean_;
  std::vector<double> watts_;
  bool is_measuring_ = false;
  Settings settings_;
  std::string message_;
  double received_at_ = 0;
  std::deque<Command> commands_;
};

}  // namespace

std::unique_ptr<Model> make_yokogawa(const ModelSetup& setup, std::string_view name, std::size_t elements) {
  return std::make_unique<Yokogawa>(setup, name, elements);
}

}  // namespace powermeter::sim
