#include "drivers/meters/yokogawa/driver.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <powermeter/codec/overrange.hpp>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/meters/yokogawa/update_grid.hpp"
#include "drivers/stream/facts.hpp"
#include "drivers/stream/polled_driver.hpp"

namespace powermeter::yokogawa {
namespace {

using namespace std::chrono_literals;

constexpr std::array<Nanos, 6> cycles{100ms, 250ms, 500ms, 1s, 2s, 5s};
/// In the order of `Quantity`.
constexpr std::array<std::string_view, all_quantities.size()> functions{"P", "U", "I", "S", "Q", "LAMBDA", "FU"};
constexpr std::string_view fetch_commands = ":COMM:WAIT 1\n:NUM:NORM:VAL?\n";
constexpr std::string_view clear_command = ":STAT:EESR?\n";
constexpr std::size_t value_bytes = 11;

std::optional<double> parse_value(std::string_view text) {
  if (text == "NAN") return std::nan("");
  if (text == "INF" || text == "-INF") return overrange;
  const std::optional<double> value = parse_number(text);
  if (!value || std::fabs(*value) < 9e37) return value;
  return std::fabs(*value) > 9.905e37 ? std::nan("") : overrange;
}

/// For a reply of one line.
Question question_of(std::string_view request, Nanos patience, std::function<bool(std::string_view)> is_sound) {
  auto find_reply = [is_sound = std::move(is_sound)](std::string_view bytes) -> std::optional<std::string_view> {
    if (bytes.find('\n') == std::string_view::npos) return std::nullopt;
    const std::string_view line = trim(bytes.substr(0, bytes.find('\n')));
    return is_sound(line) ? line : std::string_view();
  };
  return {.request = std::string(request), .find_reply = std::move(find_reply), .patience = patience};
}

bool is_register(std::string_view line) {
  return parse_integer<std::uint16_t>(line).has_value();
}

class AnalyserDriver final : public PolledDriver {
 public:
  AnalyserDriver(std::string_view family, const Request& request)
      : PolledDriver(request.port),
        family_(family),
        baud_(request.port.baud),
        facts_(parse_facts(request.report)),
        // RS-232 has no checksum, so each value is asked for twice.
        copies_(facts_["link"] == "USB" ? 1 : 2),
        format_{.lines = request.lines, .frame_bytes = value_bytes, .quantities = request.quantities} {
    if (copies_ == 1) forget_baud();
    cycle_ = choose_cycle(request.options.at("cycle"));
    format_.nominal_period_seconds = to_seconds(cycle_);
    fetch_ =
        question_of(fetch_commands, 2 * cycle_ + 200ms, [this](std::string_view line) { return are_values(line); });
    fetch_.least_reply_bytes = copies_ * format_.cells() * value_bytes;
    clear_.least_reply_bytes = 2;
  }

  [[nodiscard]] WireFormat format() const override { return format_; }

  std::string identify(Link& link) override {
    link.send("\n*CLS\n");
    link.discard_until_quiet(100ms, 1s);
    link.send("*CLS\n");
    Question question = question_of("*IDN?\n", 1500ms, [](std::string_view line) {
      return split(line, ',').size() == 4 && !parse_value(split(line, ',').front()) &&
             std::ranges::all_of(line, [](char letter) { return letter >= ' ' && letter <= '~'; });
    });
    const std::optional<Answer> answer = ask(link, question);
    if (!answer) {
      throw Error(
          fmt::format("no {}0 answers on {} at {} baud: {}; check --device, that --baud is the rate set on the panel, "
                      "and that the cable is a null modem",
                      family_, link.port().name(), baud_, describe_failure()));
    }
    const std::vector<std::string_view> fields = split(answer->reply, ',');
    if (fields[0] != "YOKOGAWA" || !fields[1].starts_with(family_)) {
      throw Error(fmt::format("the meter on {} says it is '{} {}', and no {}0; check --device", link.port().name(),
                              printable(fields[0]), printable(fields[1]), family_));
    }
    is_ours_ = true;
    link.send(":SYST:COMM:COMM WT300\n:COMM:HEAD OFF\n*CLS\n");
    return printable(fmt::format("{} {}", fields[1], fields[2]));
  }

  std::string inquire(Link& link) override {
    const std::string identity = identify(link);
    const auto number = [&](std::string_view query) {
      return parse_number(insist(link, query, [](std::string_view line) { return parse_number(line).has_value(); }))
          .value_or(0);
    };
    const auto range = [&](const std::string& group, std::string_view unit) {
      return number(group + ":AUTO?") != 0 ? "auto" : fmt::format("{:g} {}", number(group + ":RANG?"), unit);
    };
    return format_facts({{"model", identity.substr(0, identity.find(' '))},
                         {"link", link.port().checks_its_bytes() ? "USB" : "RS-232"},
                         {"voltage_range", range(":VOLT", "V")},
                         {"current_range", range(":CURR", "A")},
                         {"averaging", number(":MEAS:AVER:STATE?") != 0 ? "on" : "off"}});
  }

  [[nodiscard]] Inventory inventory() const override {
    Facts facts = facts_;
    const int elements = family_ == "WT31" ? 1 : facts["model"].starts_with("WT332") ? 2 : 3;
    Inventory inventory{
        {},
        printable(fmt::format("{}: voltage range {}, current range {}, an update each {:g} s", facts["model"],
                              facts["voltage_range"], facts["current_range"], to_seconds(cycle_)),
                  200)};
    for (int line = 0; line < elements; ++line) inventory.lines.push_back({line, "", std::nullopt});
    if (facts["voltage_range"] == "auto" || facts["current_range"] == "auto")
      inventory.warnings[-2] =
          "the meter is on auto-range, and measures nothing while it switches; choose fixed ranges on its panel";
    if (facts["averaging"] == "on")
      inventory.warnings[-1] =
          "the meter's averaging is on, which smooths and delays its watts; turn it off on its panel";
    return inventory;
  }

  void start(Link& link) override {
    if (!fits(cycle_)) {
      throw InputError(fmt::format(
          "a reply of {} does not fit in a cycle of {:g} s at {} baud; leave --cycle out, or raise the baud rate",
          count_of(format_.cells(), "value"), to_seconds(cycle_), baud_));
    }
    const std::string rate = cycle_ < 1s ? fmt::format("{}MS", cycle_ / 1ms) : fmt::format("{}S", cycle_ / 1s);
    std::string commands =
        fmt::format(":COMM:REM ON\n:RATE {}\n:NUM:FORM ASCII\n:NUM:NORM:NUMBER {}\n", rate, copies_ * format_.cells());
    for (std::size_t item = 0; item < copies_ * format_.cells(); ++item) {
      const std::size_t cell = item % format_.cells();
      const Quantity quantity = format_.quantities[cell % format_.quantities.size()];
      commands += fmt::format(":NUM:NORM:ITEM{} {},{}\n", item + 1, functions.at(static_cast<std::size_t>(quantity)),
                              format_.lines[cell / format_.quantities.size()] + 1);
    }
    const std::string error = insist(link, commands + ":STAT:FILT1 FALL\n:STAT:ERR?",
                                     [](std::string_view line) { return is_register(split(line, ',').front()); });
    if (const int code = parse_integer<int>(split(error, ',').front()).value_or(0); code != 0) {
      throw Error(fmt::format("the meter on {} refused a setting, with {}; {}", link.port().name(), printable(error),
                              code == 813 ? "stop and reset its integration first" : "check --cycle and --lines"));
    }
    grid_ = UpdateGrid(cycle_);
    cleared_.reset();
  }

  bool poll(Link& link, Reading& reading) override {
    if (!cleared_) {
      clear_latch(link);
      return false;
    }
    // A wait cannot be called off, so a long one would hold up the exit.
    if (const Nanos early = grid_.next().value_or(0ns) - cycle_ / 20 - 150ms - link.now(); early > 0ns)
      link.pause(early);
    const Nanos cleared = cleared_.value_or(0ns);
    pending_ = link.now() + fetch_.patience;
    const std::optional<Answer> answer = ask(link, fetch_);
    // If the latch is not set, the command to wait was lost, and the values are those of the update before.
    if (!clear_latch(link) || !answer) return false;
    const std::optional<Nanos> time = grid_.place(cleared, answer->heard, answer->began);
    if (!time) return false;
    reading.time = *time;
    std::ranges::transform(std::span<const std::string_view>(split(answer->reply, ',')).first(reading.values.size()),
                           reading.values.begin(), [](std::string_view text) { return parse_value(text).value_or(0); });
    return true;
  }

  void stop(Link& link) override {
    if (!std::exchange(is_ours_, false)) return;
    // A message that overtakes a reply is an error to the meter.
    if (pending_ > link.now()) link.read_line(pending_ - link.now());
    link.send(":COMM:REM OFF\n");
    link.discard_until_quiet(30ms, 300ms);
  }

  [[nodiscard]] std::string explain_silence() const override {
    return "check that HOLD is off on the meter, and try a longer --cycle";
  }

 private:
  /// With time for two turns of an adapter.
  [[nodiscard]] bool fits(Nanos cycle) const {
    return on_wire(fetch_commands.size() + clear_command.size() + copies_ * format_.cells() * value_bytes + 4) + 25ms <=
           cycle;
  }

  [[nodiscard]] Nanos choose_cycle(const std::string& text) const {
    if (text == "auto")
      return *std::find_if(cycles.begin(), cycles.end() - 1, [&](Nanos cycle) { return fits(cycle); });
    const Nanos cycle = parse_duration(text).value_or(0us);
    if (std::ranges::count(cycles, cycle) == 0)
      throw InputError(fmt::format("--cycle: '{}' is not 0.1, 0.25, 0.5, 1, 2 or 5 s, or auto", printable(text)));
    return cycle;
  }

  [[nodiscard]] bool are_values(std::string_view line) const {
    const std::vector<std::string_view> values = split(line, ',');
    const auto cells = static_cast<std::ptrdiff_t>(format_.cells());
    const auto is_value = [](std::string_view text) { return parse_value(text) && !is_register(text); };
    return values.size() == copies_ * format_.cells() && std::ranges::all_of(values, is_value) &&
           std::equal(values.begin() + cells, values.end(), values.begin());
  }

  std::string insist(Link& link, std::string_view query, std::function<bool(std::string_view)> is_sound) {
    Question question = question_of(fmt::format("{}\n", query), 1s, std::move(is_sound));
    if (const std::optional<Answer> answer = ask(link, question)) return answer->reply;
    throw Error(fmt::format("the meter on {} gave no answer to {}: {}; check the cable", link.port().name(),
                            query.substr(query.rfind('\n') + 1), describe_failure()));
  }

  /// Returns whether an update had ended since the last time.
  bool clear_latch(Link& link) {
    pending_ = link.now() + clear_.patience;
    const std::optional<Answer> answer = ask(link, clear_);
    pending_ = {};
    cleared_ = answer ? std::optional(answer->began) : std::nullopt;
    return answer && parse_integer<int>(answer->reply).value_or(0) % 2 == 1;
  }

  std::string_view family_;
  int baud_;
  Facts facts_;
  std::size_t copies_;
  WireFormat format_;
  Nanos cycle_{};
  Question fetch_;
  Question clear_ = question_of(clear_command, 300ms, is_register);
  UpdateGrid grid_{1s};
  std::optional<Nanos> cleared_;
  Nanos pending_{};  // Until when a reply may still come.
  bool is_ours_ = false;
};

}  // namespace

std::unique_ptr<Driver> make_driver(std::string_view family, const Request& request) {
  return std::make_unique<AnalyserDriver>(family, request);
}

}  // namespace powermeter::yokogawa
