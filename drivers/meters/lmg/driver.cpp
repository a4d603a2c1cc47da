#include "drivers/meters/lmg/driver.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/core.h>
#include <powermeter/codec/lmg.hpp>

#include "drivers/base/text.hpp"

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

/// In the order of `Quantity`.
constexpr std::array<std::string_view, quantities.size()> queries{"P", "UTRMS", "ITRMS", "S", "Q", "PF", "FREQ"};

// Every channel where that is safe: a capture can then answer any later question.
WireFormat format_of(const Model& model, const Request& request) {
  WireFormat format{request.lines, 0, parse_cycle(request.options.at("cycle")), request.quantities};
  if (!model.may_lack_channels) {
    format.lines.resize(static_cast<std::size_t>(model.channels));
    std::iota(format.lines.begin(), format.lines.end(), 0);
  }
  format.frame_bytes = frame_size(format.cells());
  const double frame_seconds = static_cast<double>(format.frame_bytes + 1) * request.port.seconds_per_byte();
  if (frame_seconds > format.nominal_period_seconds) {
    throw InputError(fmt::format("a reply of {} does not fit in a cycle of {} s at {} baud; use --cycle {}",
                                 count_of(format.cells(), "value"), format.nominal_period_seconds, request.port.baud,
                                 std::ceil(frame_seconds * 100) / 100));
  }
  return format;
}

class MeterDriver final : public Driver {
 public:
  MeterDriver(const Model& model, const Request& request)
      : model_(model), baud_(request.port.baud), format_(format_of(model, request)), decoder_(format_.cells()) {}

  [[nodiscard]] WireFormat format() const override { return format_; }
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
    send(link, fmt::format("{}{}", cycle_command, format_.nominal_period_seconds));
    const std::optional<std::string> errors = ask(link, "ERRALL?", 300ms);
    if (errors && parse_number(split(*errors, ',').front()).value_or(0) != 0) {
      throw Error(fmt::format("the {} on {} refused a cycle of {} s: {}", model_.name, link.port().name(),
                              format_.nominal_period_seconds, printable(*errors)));
    }
    std::string action = "ACTN";
    for (const int line : format_.lines) {
      const std::string channel = model_.channels > 1 ? std::to_string(line + 1) : "";
      for (const Quantity quantity : format_.quantities)
        action += fmt::format(";{}{}?", queries.at(static_cast<std::size_t>(quantity)), channel);
    }
    // The decoder skips any echo.
    for (const std::string_view command : start_commands(action)) send(link, command);
  }

  void stop(Link& link) override {
    for (const std::string_view command : stop_commands) send(link, command);
    link.discard_until_quiet(30ms, 300ms);
  }

  [[nodiscard]] std::string explain_mismatch(Bytes /*sample*/) const override {
    return fmt::format("its bytes are not packed replies of {}; check --device{} and --quantities",
                       count_of(format_.cells(), "value"), model_.may_lack_channels ? ", --lines" : "");
  }

  [[nodiscard]] std::string explain_silence() const override {
    return model_.may_lack_channels ? "give --lines with only the channels that are fitted, and check the cable"
                                    : Driver::explain_silence();
  }

 private:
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
    for (const std::string_view command : rest_commands) send(link, command);
    if (!link.await_silence()) return "it keeps sending after CONT OFF; check --device and --baud";
    send(link, "*CLS");

    const std::optional<std::string> reply = ask(link, "*IDN?", 1s);
    if (!reply && link.port().is_cts_low())
      return "CTS is low, so no command can be sent; switch the meter on, and use a cable that carries RTS and CTS";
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
  WireFormat format_;
  FrameDecoder decoder_;
  std::string last_command_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(const Model& model, const Request& request) {
  return std::make_unique<MeterDriver>(model, request);
}

}  // namespace powermeter::lmg
