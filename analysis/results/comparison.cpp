#include "analysis/results/comparison.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/results/method.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

using Judgement = CommandChange::Verdict;

Judgement judge(const std::optional<Interval>& interval, double limit) {
  if (!interval || (interval->low <= 1 + limit && interval->high > 1 + limit)) return Judgement::unclear;
  return interval->low > 1 + limit ? Judgement::above : Judgement::within;
}

/// If the means and the deviations stay as they are.
std::optional<std::size_t> runs_to_settle(const CommandChange& change, double limit) {
  constexpr std::size_t most_further_runs = 10000;
  std::array estimates{change.before.estimates[in_joules], change.after.estimates[in_joules]};
  for (std::size_t more = 1; more <= most_further_runs && estimates[0] && estimates[1]; more += 1 + more / 20) {
    for (std::size_t side = 0; side < 2; ++side) {
      const auto count = static_cast<double>(change.runs.at(side) + more);
      Estimate& estimate = estimates.at(side).value();
      estimate.of_mean = {estimate.deviation * estimate.deviation / count, count - 1};
    }
    if (judge(ratio_interval(estimates[1].value(), estimates[0].value()), limit) != Judgement::unclear) return more;
  }
  return std::nullopt;
}

}  // namespace

Comparison Comparison::of(const Results& before, const Results& after, std::optional<double> limit) {
  Comparison comparison{{}, limit, {}, {before.method, after.method}};
  const auto warn = [&](const char* code, std::string text, bool fails_strict) {
    comparison.warnings.push_back({code, std::move(text), fails_strict});
  };
  const std::vector<Summary> old_summaries = summarise(before);
  const std::vector<Summary> new_summaries = summarise(after);
  for (std::size_t at = 0; at < after.series.size(); ++at) {
    const Series& series = after.series[at];
    const Series* const old = before.find(series.name);
    if (old == nullptr) {
      warn("not_in_both", fmt::format("'{}' is only in the new results", printable(series.name)), false);
      continue;
    }
    CommandChange& change = comparison.commands.emplace_back(
        CommandChange{series.name,
                      old_summaries[static_cast<std::size_t>(old - before.series.data())],
                      new_summaries[at],
                      {old->runs.size(), series.runs.size()}});
    change.ratios = ratios_of(change.after, change.before);
    change.ratios[in_net_joules] = {};
    if (!limit) continue;
    change.verdict = judge(change.ratios[in_joules].interval, *limit);
    if (change.verdict != Judgement::unclear) continue;
    if (change.ratios[in_joules].value) change.more_runs = runs_to_settle(change, *limit);
    warn("unclear", fmt::format("it is not clear whether '{}' is within the limit", printable(series.name)), true);
  }
  if (comparison.commands.empty()) {
    throw InputError(
        fmt::format("the results have no command in common: the old have {}, and the new {}; `run --name` gives a "
                    "command the same name in both",
                    printable(join(before.series, ", ", &Series::name), 200),
                    printable(join(after.series, ", ", &Series::name), 200)));
  }
  for (const Series& series : before.series) {
    if (after.find(series.name) == nullptr)
      warn("not_in_both", fmt::format("'{}' is only in the old results", printable(series.name)), true);
  }
  std::string difference = meter_difference(before.method, after.method);
  if (full_line_names(before.meters) != full_line_names(after.meters)) difference = "other lines";
  for (const char* const key : {"host", "cpu", "governor", "turbo"}) {
    if (difference.empty() && before.method.contains(key) && after.method.contains(key) &&
        before.method[key] != after.method[key])
      difference = std::string("another ") + key;
  }
  if (!difference.empty())
    warn("method_differs", "the two were measured with " + difference + ", which the intervals do not allow for", true);
  for (const auto& [results, side] : {std::pair{&before, "old"}, {&after, "new"}}) {
    for (const Warning& warning : results->warnings)
      comparison.warnings.push_back(
          {warning.code, fmt::format("in the {} results, {}", side, warning.text), warning.fails_strict});
  }
  return comparison;
}

}  // namespace powermeter
