#include "analysis/results/results.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace powermeter {
namespace {

std::vector<SectionFigures> mean_sections(const Series& series) {
  std::vector<SectionFigures> means;
  std::map<std::string, std::vector<const Figures*>> figures;
  std::map<std::string, std::uint64_t> counts;
  for (const Measurement& run : series.runs) {
    for (const SectionFigures& section : run.sections) {
      if (!figures.contains(section.name)) means.push_back({section.name, 0, {}});
      figures[section.name].push_back(&section.figures);
      counts[section.name] += section.count;
    }
  }
  for (SectionFigures& mean : means) {
    mean.count = counts[mean.name];
    mean.figures = mean_of(figures[mean.name]);
  }
  return means;
}

Summary summarise_series(const Series& series, const std::optional<Baseline>& idle) {
  Summary summary;
  std::vector<const Figures*> runs;
  for (const Measurement& run : series.runs) {
    runs.push_back(&run.figures);
    summary.has_doubts = summary.has_doubts || !run.doubts.empty();
    summary.energy_delay += run.figures.energy_delay() / static_cast<double>(series.runs.size());
  }
  summary.mean = mean_of(runs);
  summary.sections = mean_sections(series);
  for (const Measure measure : measures) {
    std::vector<double> amounts(runs.size());
    std::transform(runs.begin(), runs.end(), amounts.begin(),
                   [&](const Figures* run) { return amount_of(*run, measure); });
    if (runs.size() < 2 ||
        std::any_of(amounts.begin(), amounts.end(), [](double amount) { return std::isnan(amount); }))
      continue;
    Estimate& estimate = summary.estimates[measure].emplace(Estimate::of(amounts));
    if (measure == in_net_joules && idle) {
      estimate.baseline_weight = summary.mean.seconds;
      estimate.of_baseline = idle->of_watts;
    } else if (measure == in_joules && summary.mean.has_no_holes()) {
      summary.outliers = find_outliers(amounts);
      summary.drift = find_drift(amounts);
    }
  }
  return summary;
}

}  // namespace

std::vector<Span> Baseline::blocks_of(const Span& span, double period_seconds) {
  const double samples = seconds_between(span.from, span.to) / period_seconds;
  const auto count = static_cast<int>(std::clamp(samples / 4, 2.0, 10.0));
  std::vector<Span> blocks;
  for (int block = 0; block < count; ++block) {
    const auto length = span.to - span.from;
    blocks.push_back({span.from + length * block / count, span.from + length * (block + 1) / count});
  }
  return blocks;
}

Baseline Baseline::of(const Span& span, Figures whole, const std::vector<Figures>& blocks) {
  std::vector<double> means;
  for (const Figures& block : blocks) {
    if (!std::isnan(block.total.mean_watts)) means.push_back(block.total.mean_watts);
  }
  return {span, std::move(whole), means.size() < 2 ? Variance{} : Estimate::of(means).of_mean};
}

void Results::subtract_idle() {
  if (!idle) return;
  for (Series& one : series) {
    for (Measurement& run : one.runs) {
      powermeter::subtract_idle(run.figures, idle->figures);
      for (SectionFigures& section : run.sections) powermeter::subtract_idle(section.figures, idle->figures);
    }
  }
}

double amount_of(const Figures& figures, Measure measure) {
  return measure == in_seconds  ? figures.seconds
         : measure == in_joules ? figures.total.joules
                                : figures.total.net_joules;
}

const Series* Results::find(const std::string& name) const {
  const auto found = std::find_if(series.begin(), series.end(), [&](const Series& one) { return one.name == name; });
  return found == series.end() ? nullptr : &*found;
}

Time Results::end() const {
  Time last = Time::min();
  for (const Series& one : series) last = std::max(last, one.runs.back().span.to);
  return last;
}

void Results::add_runs(Results later) {
  for (Series& one : later.series) {
    const Series* const known = find(one.name);
    if (known == nullptr) {
      series.push_back(std::move(one));
      continue;
    }
    std::vector<Measurement>& runs = series[static_cast<std::size_t>(known - series.data())].runs;
    std::move(one.runs.begin(), one.runs.end(), std::back_inserter(runs));
  }
  // The interval of net joules allows for the worst of the baselines.
  if (later.idle && (!idle || later.idle->of_watts.value > idle->of_watts.value)) idle = std::move(later.idle);
  for (Warning& warning : later.warnings) add_if_new(warnings, std::move(warning));
  has_runs = has_runs || later.has_runs;
  add_method(later.method);
}

void Results::add_method(const Json& other) {
  if (!other.is_object() || other == method) return;
  if (!method.is_object()) {
    method = other;
    return;
  }
  if (!method["others"].is_array()) method["others"] = Json::array();
  if (method["others"].empty() || method["others"].back() != other) method["others"].push_back(other);
  if (other.contains("simulated") && other["simulated"] == true) method["simulated"] = true;
}

Ratios ratios_of(const Summary& ours, const Summary& theirs) {
  Ratios ratios;
  for (const Measure measure : measures) {
    Ratio& ratio = ratios[measure];
    const double value = amount_of(ours.mean, measure) / amount_of(theirs.mean, measure);
    const bool has_estimates = ours.estimates[measure] && theirs.estimates[measure];
    const std::optional<Interval> interval =
        has_estimates ? ratio_interval(ours.estimates[measure].value(), theirs.estimates[measure].value())
                      : std::nullopt;
    if (!std::isfinite(value)) {
      ratio.withheld = "there is no total above zero";
    } else if (ours.has_doubts || theirs.has_doubts) {
      ratio.withheld = "some runs may have been billed for other work or time";
    } else if (measure != in_seconds && !(ours.mean.has_no_holes() && theirs.mean.has_no_holes())) {
      // Time that was not covered would pass for a saving.
      ratio.withheld = ours.mean.has_no_holes() ? "the other's coverage is short" : "its coverage is short";
    } else if (has_estimates && (!interval || (measure != in_net_joules && interval->low <= 0))) {
      ratio = {measure == in_net_joules ? std::nullopt : std::optional(value),
               {},
               "the runs scatter too widely for an interval; it takes more --runs"};
    } else {
      ratio = {value, interval};
    }
  }
  return ratios;
}

std::vector<Summary> summarise(const Results& results) {
  std::vector<Summary> summaries;
  for (const Series& series : results.series) {
    summaries.push_back(summarise_series(series, results.idle));
    if (summaries.size() > 1) summaries.back().ratios = ratios_of(summaries.back(), summaries.front());
  }
  return summaries;
}

}  // namespace powermeter
