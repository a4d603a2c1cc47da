#include "analysis/render/comparison_formats.hpp"

#include <fmt/core.h>

#include "analysis/render/result_formats.hpp"
#include "analysis/render/uncertain.hpp"
#include "analysis/results/method.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr std::array verdict_words{"within", "unclear", "above"};

std::string describe_judgement(const CommandChange& change, double limit) {
  const std::string bound = fmt::format("the limit of {:+g}%", 100 * limit);
  if (change.verdict == CommandChange::Verdict::within) return "That is within " + bound + ".";
  if (change.verdict == CommandChange::Verdict::above) return "That is above " + bound + ".";
  if (!change.ratios[in_joules].value) return "So it cannot be held against " + bound + ".";
  if (std::min(change.runs[0], change.runs[1]) < 2)
    return "To hold it against " + bound + ", each side needs at least 2 runs.";
  return fmt::format("It is unclear whether that is above {}; {}.", bound,
                     change.more_runs
                         ? fmt::format("about {} more runs on each side would settle it", *change.more_runs)
                         : "it lies so near that no number of runs is likely to settle it");
}

}  // namespace

ResultTable change_table(const Comparison& comparison) {
  const bool has_simulator = is_simulated(comparison.methods[0]) || is_simulated(comparison.methods[1]);
  AmountColumn joules{"joules", "energy", "J"};
  joules.fit(comparison.commands, [](const CommandChange& change) { return change.before.mean.total.joules; });
  ResultTable table{ResultTable::Kind::comparison,
                    std::string("New over old, with 95% intervals") + (has_simulator ? " (simulated)" : ""),
                    {"Command", "Runs", fmt::format("Old {}", joules.header()), fmt::format("New {}", joules.header()),
                     "Ratio", "Ratio of seconds"}};
  for (const CommandChange& change : comparison.commands) {
    table.rows.push_back({printable(change.name, 256), fmt::format("{}, {}", change.runs[0], change.runs[1]),
                          mean_with_reach(change.before, in_joules, joules.has_units),
                          mean_with_reach(change.after, in_joules, joules.has_units),
                          ratio_with_interval(change.ratios[in_joules]),
                          ratio_with_interval(change.ratios[in_seconds])});
    table.remarks.push_back(describe_ratio(change.name, "before", change.ratios[in_joules]) +
                            (comparison.limit ? " " + describe_judgement(change, *comparison.limit) : ""));
  }
  return table;
}

std::string comparison_json(const Comparison& comparison) {
  Json json{{"commands", Json::array()}, {"fail_above", json_number(comparison.limit.value_or(std::nan("")))}};
  for (const CommandChange& change : comparison.commands) {
    Json& command = json["commands"].emplace_back(Json{{"name", change.name}});
    command.update(ratio_json(change.ratios[in_joules]));
    command.update(
        {{"verdict", change.verdict ? Json(verdict_words.at(static_cast<std::size_t>(*change.verdict))) : Json()},
         {"more_runs", change.more_runs ? Json(*change.more_runs) : Json()},
         {"old_joules", json_number(change.before.mean.total.joules)},
         {"new_joules", json_number(change.after.mean.total.joules)},
         {"old_runs", change.runs[0]},
         {"new_runs", change.runs[1]},
         {"seconds", ratio_json(change.ratios[in_seconds])}});
  }
  json["method"] = {{"version", POWERMETER_VERSION},
                    {"simulated", is_simulated(comparison.methods[0]) || is_simulated(comparison.methods[1])},
                    {"old", comparison.methods[0]},
                    {"new", comparison.methods[1]}};
  add_warnings(json, comparison.warnings);
  return json_text(json);
}

}  // namespace powermeter
