#include "analysis/render/pictures/result_plots.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/render/pictures/charts.hpp"
#include "analysis/render/uncertain.hpp"
#include "analysis/render/verdict_formats.hpp"
#include "analysis/results/method.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr std::array measure_names{"Time", "Energy", "Net energy"};

std::optional<Interval> interval_of(const Summary& summary, Measure measure) {
  const std::optional<Estimate>& estimate = summary.estimates[measure];
  if (!estimate) return std::nullopt;
  const Interval interval = estimate->interval();
  return Interval{measure == in_net_joules ? interval.low : std::max(interval.low, 0.0), interval.high};
}

/// A mean that lacks some energy, or has another's, must not pass for a sound one.
std::string_view flaw_of(const Summary& summary) {
  return summary.has_doubts ? " (in doubt)" : summary.mean.has_no_holes() ? "" : " (incomplete)";
}

const std::string* value_of(const Series& series, const std::string& parameter) {
  for (const auto& [name, value] : series.parameters) {
    if (name == parameter) return &value;
  }
  return nullptr;
}

std::string replace_all(std::string text, const std::string& old, const std::string& with) {
  for (std::size_t at = 0; !old.empty() && (at = text.find(old, at)) != std::string::npos; at += with.size())
    text.replace(at, old.size(), with);
  return text;
}

/// For each series, its name as it was typed, such as "make -j{n}". A name may hold the value by chance too, as
/// "cc -O2 -j2" does, so this is the pattern that explains it and the most others.
std::vector<std::string> patterns_of(const Results& results, const std::string& parameter) {
  const std::string place = "{" + parameter + "}";
  const auto explains = [&](const std::string& pattern, const Series& series) {
    const std::string* const value = value_of(series, parameter);
    return value != nullptr && replace_all(pattern, place, *value) == series.name;
  };
  std::map<std::string, std::ptrdiff_t> uses;
  for (const Series& series : results.series) {
    if (const std::string* const value = value_of(series, parameter)) uses[replace_all(series.name, *value, place)];
  }
  for (auto& entry : uses)
    entry.second = std::ranges::count_if(results.series, [&](const Series& any) { return explains(entry.first, any); });
  std::vector<std::string> patterns;
  for (const Series& series : results.series) {
    std::string& best = patterns.emplace_back(series.name);
    for (std::ptrdiff_t most = 0; const auto& [pattern, count] : uses) {
      if (count <= most || !explains(pattern, series)) continue;
      best = pattern;
      most = count;
    }
  }
  return patterns;
}

/// At their own values if all are numbers, and otherwise in their order.
std::vector<Axis::Tick> ticks_of(const Results& results, const std::string& parameter) {
  std::vector<Axis::Tick> ticks;
  bool are_numbers = true;
  for (const Series& series : results.series) {
    const std::string* const value = value_of(series, parameter);
    if (value == nullptr || std::ranges::count(ticks, *value, &Axis::Tick::label) > 0) continue;
    ticks.push_back({parse_number(*value).value_or(std::nan("")), *value});
    are_numbers = are_numbers && std::fabs(ticks.back().value) < 1e100;
  }
  for (std::size_t at = 0; at < ticks.size() && !are_numbers; ++at) ticks[at].value = static_cast<double>(at);
  return ticks;
}

std::vector<PointSeries> sweep_curves(const Results& results, const std::vector<Summary>& summaries,
                                      const std::string& parameter, Measure measure, const Axis& x) {
  const std::vector<std::string> patterns = patterns_of(results, parameter);
  std::vector<PointSeries> curves;
  for (std::size_t at = 0; at < summaries.size(); ++at) {
    const std::string name = patterns[at] + std::string(flaw_of(summaries[at]));
    auto curve = std::ranges::find(curves, name, &PointSeries::name);
    if (curve == curves.end()) curve = curves.insert(curve, {name});
    // A command that does not use the parameter is the same at every value.
    const std::string* const value = value_of(results.series[at], parameter);
    for (const Axis::Tick& tick : x.ticks) {
      if (value != nullptr ? tick.label != *value : &tick != &x.ticks.front() && &tick != &x.ticks.back()) continue;
      curve->points.push_back(
          {tick.value, amount_of(summaries[at].mean, measure), {}, interval_of(summaries[at], measure)});
    }
    std::ranges::sort(curve->points, {}, &ChartPoint::x);
  }
  return curves;
}

[[noreturn]] void refuse_parameter(const Results& results, const std::string& parameter) {
  std::set<std::string> names{"time"};
  for (const Series& series : results.series) {
    for (const auto& any : series.parameters) names.insert(any.first);
  }
  throw InputError(fmt::format("--x: the results have no parameter '{}'; give one of: {}", printable(parameter),
                               printable(join(names, ", "), 400)));
}

std::string describe_means(const Results& results) {
  const auto [fewest, most] =
      std::ranges::minmax_element(results.series, {}, [](const Series& series) { return series.runs.size(); });
  if (most->runs.size() == 1) return "One run each, so there are no intervals.";
  return fmt::format("Means of {}{} runs, with 95% intervals.",
                     fewest->runs.size() < most->runs.size() ? fmt::format("{} to ", fewest->runs.size()) : "",
                     most->runs.size());
}

}  // namespace

std::string results_svg(const Sheet& sheet, const Results& results, const std::string& x, Measure measure) {
  const std::vector<Summary> summaries = summarise(results);
  const std::string_view quantity = measure_names.at(measure);
  const std::string_view unit = unit_of(measure);
  const bool has_simulator = is_simulated(results.method);
  if (x.empty()) {
    BarChart chart{{}, quantity, unit, describe_means(results), has_simulator};
    for (std::size_t at = 0; const Summary& summary : summaries) {
      chart.bars.push_back({results.series[at++].name, amount_of(summary.mean, measure),
                            replace_all(mean_with_reach(summary, measure, true), "+/-", "±").append(flaw_of(summary)),
                            interval_of(summary, measure)});
    }
    return bars_svg(sheet, std::move(chart));
  }
  const auto is_withheld = [&](const Summary& summary) { return !std::isfinite(amount_of(summary.mean, measure)); };
  if (std::ranges::any_of(summaries, is_withheld))
    throw InputError("the results have no total to draw, since their lines may overlap");

  std::vector<PointSeries> curves;
  Axis axis;
  if (const std::vector<Axis::Tick> ticks = ticks_of(results, x); !ticks.empty()) {
    axis = axis_of_values(ticks, x);
    curves = sweep_curves(results, summaries, x, measure, axis);
  } else if (x == "time" || x == "seconds") {
    double longest = 0;
    for (std::size_t at = 0; const Summary& summary : summaries) {
      const ChartPoint point{summary.mean.seconds, amount_of(summary.mean, measure), interval_of(summary, in_seconds),
                             interval_of(summary, measure)};
      curves.push_back({results.series[at++].name + std::string(flaw_of(summary)), {point}});
      longest = std::max(longest, point.x_interval ? point.x_interval->high : point.x);
    }
    axis = Axis::holding(0, longest * 1.03, sheet.width / (5 * sheet.font), "Time", "s");
  } else {
    refuse_parameter(results, x);
  }
  // A lone curve has no legend to say so.
  if (curves.size() == 1) axis.title += flaw_of(summaries.front());
  return draw_picture(
      sheet, describe_means(results), has_simulator, std::min(0.5 * sheet.width / sheet.font, 24.0), 5,
      [&](Canvas& canvas, double height) { draw_points(canvas, height, curves, axis, quantity, unit); });
}

std::string energy_svg(const Sheet& sheet, const Results& results) {
  const std::vector<std::string> names = full_line_names(results.meters);
  BarChart chart{{}, "Energy", "J"};
  double sum = 0;
  bool are_comparable = true;
  for (const MeterFigures& meter : results.series.front().runs.front().figures.meters) {
    for (const LineFigures& line : meter.lines) {
      chart.bars.push_back(
          {names[chart.bars.size()], line.joules, line.is_dead() ? "no values" : with_unit(line.joules, "J")});
      sum += line.joules;
      are_comparable = are_comparable && line.is_in_total && line.joules > 0;
    }
  }
  std::ranges::stable_sort(chart.bars, std::greater(), &Bar::value);
  if (const double mean = sum / static_cast<double>(names.size()); are_comparable && names.size() > 7) {
    chart.caption =
        fmt::format("{} used the most, {:.1f}% above the mean of the lines, and {} the least, {:.1f}% below it.",
                    printable(chart.bars.front().name), 100 * (chart.bars.front().value / mean - 1),
                    printable(chart.bars.back().name), 100 * (1 - chart.bars.back().value / mean));
  }
  return bars_svg(sheet, std::move(chart));
}

std::string waste_svg(const Sheet& sheet, const check::Verdict& verdict) {
  BarChart chart{{}, "Waste", "J"};
  for (const check::Subject& subject : verdict.subjects) {
    if (subject.waste_joules > 0)
      chart.bars.push_back({name_of(verdict, subject), subject.waste_joules, with_unit(subject.waste_joules, "J")});
  }
  return chart.bars.empty() ? "" : bars_svg(sheet, std::move(chart));
}

}  // namespace powermeter
