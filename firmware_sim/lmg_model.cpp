#include "firmware_sim/lmg_model.hpp"

#include <charconv>
#include <cmath>
#include <cstring>

#include <fmt/core.h>

#include "drivers/base/file.hpp"
#include "firmware_sim/cycle_mean.hpp"
#include "firmware_sim/mains.hpp"

namespace powermeter::sim {
namespace {

constexpr float no_value = 9.91e37F;
constexpr float overflow = 9.9e37F;
// A true cycle spans whole mains periods, so it is a little off its setting.
constexpr double cycle_ratio = 1.0003;

std::optional<double> answer_to(std::string_view query, double watts) {
  constexpr std::array<std::string_view, 7> queries{"P", "UTRMS", "ITRMS", "S", "Q", "PF", "FREQ"};
  return on_mains(queries, query, watts);
}

class Lmg final : public Model {
 public:
  Lmg(const ModelSetup& setup, std::string_view name, int channels)
      : Model(setup, 10 / (setup.baud * setup.speed)),
        channels_(channels),
        identity_(setup_.options.at("identity")),
        end_of_string_(choice_of(setup_, "eos", {"lf", "crlf"}) == 1 ? "\r\n" : "\n"),
        echoes_(choice_of(setup_, "echo", {"off", "on"}) == 1),
        splits_(choice_of(setup_, "blocks", {"one", "several"}) == 1),
        mean_(setup_.load, static_cast<std::size_t>(channels)) {
    if (identity_ == "own") identity_ = fmt::format("ZES ZIMMER Electronic Systems GmbH,{},00000001,simulated", name);
  }

  void set_load(Load load, double seconds) override {
    run_until(seconds);
    mean_.set_load(std::move(load), seconds);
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
    while (panel_.is_continuous && mean_.began() + cycle() <= seconds) end_cycle();
  }

  void reboot(double /*seconds*/) override {
    panel_ = {};
    command_.clear();
  }

  void leave_streaming(double seconds) override {
    std::string commands = ":SYST:LANG SHORT\nCYCL 0.05\nFRMT PACKED\nACTN";
    for (int channel = 1; channel <= channels_; ++channel)
      commands += channels_ == 1 ? ";P?" : fmt::format(";P{}?", channel);
    for (const char letter : commands + "\nCONT ON\n") receive(static_cast<std::uint8_t>(letter), seconds);
  }

  [[nodiscard]] std::string state() const override {
    return fmt::format("{}, {}, {}", panel_.is_continuous ? "streaming" : "stopped",
                       panel_.is_packed ? "packed" : "ASCII", panel_.is_remote ? "remote" : "local");
  }

 private:
  struct Query {
    std::string name;
    int line = 0;
  };

  struct Panel {
    bool is_remote = false;
    bool is_short_language = false;
    bool is_packed = false;
    bool is_continuous = false;
    bool has_error = false;
    double cycle_seconds = 0.5;
    std::vector<Query> action;
  };

  [[nodiscard]] double cycle() const { return panel_.cycle_seconds * cycle_ratio / setup_.speed; }

  double reply(const std::string& text, double seconds) {
    std::string bytes = panel_.is_packed ? "" : text;
    // Where a real meter breaks a reply is not known, so this one does it in the middle of a float.
    const std::size_t block_size = splits_ ? text.size() / 2 + 1 : text.size();
    for (std::size_t at = 0; panel_.is_packed && at < text.size(); at += block_size) {
      const std::string block = text.substr(at, block_size);
      bytes += fmt::format("#5{:05}{}", block.size(), block);
    }
    return uart_.send(as_bytes(bytes + end_of_string_), seconds);
  }

  /// A meter with one channel takes no number.
  bool add_to_action(std::string_view query) {
    if (query.size() < 2 || !query.ends_with('?') || panel_.action.size() == 64) return false;
    const int line = channels_ == 1 ? 0 : query[query.size() - 2] - '1';
    query.remove_suffix(channels_ == 1 ? 1 : 2);
    if (line < 0 || line >= channels_ || !answer_to(query, 0)) return false;
    panel_.action.push_back({std::string(query), line});
    return true;
  }

  /// Returns whether the meter knows the command.
  bool execute(std::string_view command, bool& is_action, double seconds) {
    if (command == "*IDN?") {
      reply(identity_, seconds);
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
      if (panel_.is_continuous) mean_.begin(seconds);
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
    } else if (command == "GTL") {
      panel_.is_remote = false;
    } else if (command == "LANG SCPI") {
      panel_.is_short_language = false;
    } else {
      return is_action && add_to_action(command);
    }
    return true;
  }

  void end_cycle() {
    std::vector<double> means = mean_.end(mean_.began() + cycle());
    for (double& mean : means) mean += setup_.noise / 100 * random_.noise();

    std::string payload;
    std::vector<int> lines;
    std::vector<double> watts;
    for (const Query& query : panel_.action) {
      const auto reading =
          static_cast<float>(answer_to(query.name, means[static_cast<std::size_t>(query.line)]).value());
      if (query.name == "P") {
        lines.push_back(query.line);
        watts.push_back(reading);
      }
      const bool is_beyond = query.name == "P" && std::fabs(reading) > range_watts_;
      const float sent = std::isnan(reading) ? no_value : is_beyond ? std::copysign(overflow, reading) : reading;
      std::uint32_t bits = 0;
      std::memcpy(&bits, &sent, sizeof bits);
      if (panel_.is_packed) {
        for (int byte = 0; byte < 4; ++byte, bits /= 256) payload += static_cast<char>(bits % 256);
      } else {
        payload += fmt::format("{}{:.5E}", payload.empty() ? "" : ";", sent);
      }
    }
    if (payload.empty()) return;
    const double ends = reply(payload, mean_.began());
    if (setup_.on_frame && panel_.is_packed) setup_.on_frame({ends, lines, watts});
  }

  double range_watts_ = range_of(setup_);
  int channels_;
  std::string identity_;
  std::string end_of_string_;
  bool echoes_;
  bool splits_;
  CycleMean mean_;
  Panel panel_;
  std::string command_;
};

}  // namespace

std::unique_ptr<Model> make_lmg(const ModelSetup& setup, std::string_view name, int channels) {
  return std::make_unique<Lmg>(setup, name, channels);
}

}  // namespace powermeter::sim
