#include "cli/sim_specs.hpp"

#include <array>
#include <limits>

#include <fmt/core.h>

#include "cli/setters.hpp"
#include "drivers/base/text.hpp"
#include "drivers/base/text_table.hpp"

namespace powermeter::cli {
namespace {

using Kind = sim::Fault::Kind;

constexpr std::size_t largest_table_bytes = std::size_t{128} << 20U;
constexpr double most_watts = 1e9;

enum class Amount { none, bytes, time };

struct FaultName {
  std::string_view name;
  Kind kind;
  Amount amount;
};

constexpr std::array<FaultName, 11> fault_names{{{"lose", Kind::lose, Amount::bytes},
                                                 {"add", Kind::add, Amount::bytes},
                                                 {"noise", Kind::noise, Amount::bytes},
                                                 {"flip", Kind::flip, Amount::none},
                                                 {"stall", Kind::stall, Amount::time},
                                                 {"batch", Kind::batch, Amount::time},
                                                 {"jitter", Kind::jitter, Amount::time},
                                                 {"mute", Kind::mute, Amount::time},
                                                 {"unplug", Kind::unplug, Amount::time},
                                                 {"reboot", Kind::reboot, Amount::none},
                                                 {"hang", Kind::hang, Amount::none}}};

/// Removes `mark` and what follows it from `text`, and returns the latter.
std::optional<std::string_view> take_suffix(std::string_view& text, char mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  return std::exchange(text, text.substr(0, at)).substr(at + 1);
}

double to_period(std::string_view text) {
  const double seconds = to_seconds(to_duration(text));
  if (seconds < 1e-3) throw InputError("expected a period of at least 1ms");
  return seconds;
}

}  // namespace

sim::Load parse_load(std::string_view spec, std::size_t lines, std::uint64_t seed) {
  const std::string_view detail = take_suffix(spec, ':').value_or("");
  if (spec == "csv") return parse_load_table(read_file(std::string(detail), largest_table_bytes), std::string(detail));
  if (spec == "hpc" && detail.empty()) return sim::Load::hpc_job(lines, seed);
  const std::vector<std::string_view> values = split(detail, ',');
  const auto watts = [&](std::size_t index) { return to_number(values[index], -most_watts, most_watts); };
  if (spec == "constant" && values.size() == 1) return sim::Load::constant(watts(0));
  if (spec == "square" && values.size() == 3) return sim::Load::square(watts(0), watts(1), to_period(values[2]));
  throw InputError("expected constant:WATTS, square:LOW,HIGH,PERIOD, hpc or csv:FILE");
}

sim::Load parse_load_table(std::string_view bytes, const std::string& source) {
  const TextTable table(bytes, source, "time", "a load is a log, with the columns time,NAME_W...");
  const std::size_t time = table.column("time");
  std::vector<std::size_t> lines;
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    if (table.columns()[column].ends_with("_w") && table.columns()[column] != "sum_w") lines.push_back(column);
  }
  if (lines.empty() || table.rows().size() < 2) {
    throw InputError(source + " needs a column whose name ends in _W, and at least two rows");
  }

  std::vector<sim::Load::Step> steps;
  double previous = 0;
  for (const TextTable::Row& row : table.rows()) {
    const double now = table.number(row, time);
    sim::Load::Step step{now - std::exchange(previous, now), {}};
    if (!steps.empty() && !(step.seconds >= 5e-7 && step.seconds < 1e9)) table.fail(row, time, "time must rise");
    for (const std::size_t column : lines) {
      step.watts.push_back(row.cells[column].empty() ? std::numeric_limits<double>::quiet_NaN()
                                                     : table.number(row, column));
      if (std::abs(step.watts.back()) > most_watts) table.fail(row, column, "that is over a gigawatt");
    }
    if (step.watts.size() == 1) step.watts.push_back(0);  // One value would stand for every line.
    steps.push_back(std::move(step));
  }
  steps[0].seconds = steps[1].seconds;
  return sim::Load(std::move(steps));
}

sim::Fault parse_fault(std::string_view spec) {
  sim::Fault fault;
  if (const auto gap = take_suffix(spec, '/')) {
    fault.mean_gap_seconds = to_period(*gap);
  } else if (const auto at = take_suffix(spec, '@')) {
    fault.at_seconds = to_seconds(to_duration(*at));
  }
  const std::optional<std::string_view> amount = take_suffix(spec, '=');
  for (const FaultName& known : fault_names) {
    if (known.name != spec || (amount && known.amount == Amount::none)) continue;
    fault.kind = known.kind;
    if (!amount && (fault.kind == Kind::noise || fault.kind == Kind::batch || fault.kind == Kind::jitter)) break;
    if (amount) {
      fault.amount = known.amount == Amount::time ? to_seconds(to_duration(*amount))
                                                  : static_cast<double>(to_whole_number(*amount, 1, 1000000));
    }
    return fault;
  }
  throw InputError(
      "expected lose[=BYTES], add[=BYTES], noise=BYTES, flip, stall[=TIME], batch=TIME, jitter=TIME, mute[=TIME], "
      "unplug[=TIME], reboot or hang, "
      "then @TIME for once or /TIME for now and then");
}

}  // namespace powermeter::cli
