#include "drivers/meters/lmg/driver.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>

#include "drivers/core/text.hpp"
#include "drivers/meters/lmg/decoder.hpp"

namespace powermeter::lmg {
namespace {

using namespace std::chrono_literals;

double parse_cycle(const std::string& text) {
  const auto cycle = parse_duration(text);
  if (!cycle || *cycle < 50ms || *cycle > 60s) {
    throw InputError(fmt::format("--cycle: '{}' is not a time from 0.05 to 60 s", printable(text)));
  }
  return to_seconds(*cycle);
}

class MeterDriver final : public Driver {
 public:
  MeterDriver(const Model& model, const Request& request)
      : model_(model),
        baud_(request.port.baud),
        cycle_seconds_(parse_cycle(request.options.at("cycle"))),
        decoder_(channels()) {
    const double frame_seconds = static_cast<double>(frame_size(channels()) + 1) * request.port.seconds_per_byte();
    if (frame_seconds > cycle_seconds_) {
      throw InputError(fmt::format("a frame does not fit in a cycle of {} s at {} baud; use --cycle {}", cycle_seconds_,
                                   baud_, std::ceil(frame_seconds * 100) / 100));
    }
  }

  // Always every channel: the line has room, and a capture can then answer any later question.
  [[nodiscard]] WireFormat format() const override {
    std::vector<int> lines(channels());
    std::iota(lines.begin(), lines.end(), 0);
    return {lines, frame_size(channels()), cycle_seconds_};
  }

  Decoder& decoder() override { return decoder_; }

  std::string identify(Link& link) override {
    std::string identity;
    // One damaged byte spoils a reply, so a second try is worth it.
    std::string problem = try_identify(link, identity);
    if (!problem.empty()) problem = try_identify(link, identity);
    if (!problem.empty()) {
      throw Error(fmt::format("no {} answers on {} at {} baud: {}", model_.name, link.port().name(), baud_, problem));
    }

    return identity;
  }

  void start(Link& link) override {
    send(link, fmt::format("CYCL {}", cycle_seconds_));
    const std::optional<std::string> errors = ask(link, "ERRALL?", 300ms);
    if (errors && parse_number(split(*errors, ',').front()).value_or(0) != 0) {
      throw Error(fmt::format("the {} on {} refused a cycle of {} s: {}", model_.name, link.port().name(),
                              cycle_seconds_, printable(*errors)));
    }
    std::string action = "ACTN";
    for (int channel = 1; channel <= model_.channels; ++channel) action += fmt::format(";P{}?", channel);
    send(link, "FRMT PACKED");
    send(link, action);
    send(link, "CONT ON");  // The decoder skips any echo.
  }

  void stop(Link& link) override {
    for (const std::string_view command : {"CONT OFF", "FRMT ASCII", "GTL"}) send(link, command);
    link.discard_until_quiet(30ms, 300ms);
  }

  [[nodiscard]] std::string explain_mismatch(Bytes /*sample*/) const override {
    return fmt::format("its bytes are not packed replies of {} values; check --device", model_.channels);
  }

 private:
  [[nodiscard]] std::size_t channels() const { return static_cast<std::size_t>(model_.channels); }

  void send(Link& link, std::string_view command) {
    link.send(fmt::format("{}\n", command));
    last_command_ = command;
  }

  /// The reply, after any echo of this command and the one before.
  std::optional<std::string> ask(Link& link, std::string_view query, Nanos timeout) {
    const std::string before = last_command_;
    send(link, query);
    std::optional<std::string> line;
    for (int lines = 0; lines < 6; ++lines) {
      line = link.read_line(timeout);
      if (!line || (!trim(*line).empty() && trim(*line) != query && trim(*line) != before)) break;
    }
    return line;
  }

  /// Returns what went wrong, or nothing.
  std::string try_identify(Link& link, std::string& identity) {
    if (link.port().has_control_lines()) {
      link.port().set_break(true);
      // Not interruptible, since a port must not be left in BREAK.
      wait_for_any({}, 300ms);
      link.port().set_break(false);
      link.pause(100ms);
    }
    // Twice, since stray bytes from before would spoil the first.
    for (const std::string_view command : {":SYST:LANG SHORT", ":SYST:LANG SHORT", "CONT OFF", "FRMT ASCII"})
      send(link, command);
    if (!link.discard_until_quiet(150ms, 1s)) return "it keeps sending after CONT OFF; check --device and --baud";
    send(link, "*CLS");

    const std::optional<std::string> reply = ask(link, "*IDN?", 1s);
    if (!reply && link.unread().empty()) {
      return "the port is silent; check --device, the cable, and that --baud is the rate set on the front panel";
    }
    const std::vector<std::string_view> fields = reply ? split(*reply, ',') : std::vector<std::string_view>{};
    const auto is_text = [](char letter) { return letter >= ' ' && letter <= '~'; };
    if (fields.size() < 2 || !std::all_of(fields[1].begin(), fields[1].end(), is_text)) {
      return "its reply is garbled; check --device, and that --baud is the rate set on the front panel";
    }
    std::string model = to_lower(fields[1]);
    std::erase(model, ' ');
    if (!model.starts_with(to_lower(model_.name))) {
      return fmt::format("the meter there says it is '{}'; check --device", printable(fields[1]));
    }
    identity = fmt::format("{} {}", model_.name, fields.size() > 2 ? printable(fields[2]) : "");
    return {};
  }

  Model model_;
  int baud_;
  double cycle_seconds_;
  FrameDecoder decoder_;
  std::string last_command_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(const Model& model, const Request& request) {
  return std::make_unique<MeterDriver>(model, request);
}

}  // namespace powermeter::lmg
