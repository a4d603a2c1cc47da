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

std::vector<Summary> summarise(const Results& results) {
  std::vector<Summary> summaries;
  for (const Series& series : results.series) {
    Summary& summary = summaries.emplace_back(summarise_series(series, results.idle));
    const Summary& first = summaries.front();
    for (const Measure measure : measures) {
      const double ratio = amount_of(summary.mean, measure) / amount_of(first.mean, measure);
      if (&summary == &first || !std::isfinite(ratio)) continue;
      const std::optional<Estimate>& ours = summary.estimates[measure];
      const std::optional<Estimate>& theirs = first.estimates[measure];
      const std::optional<Interval> interval = ours && theirs ? ratio_interval(*ours, *theirs) : std::nullopt;
      // Time that was not covered would pass for a saving.
      const bool is_covered = summary.mean.has_no_holes() && first.mean.has_no_holes();
      const bool is_over_noise = measure == in_net_joules && ours && theirs && !interval;
      if ((measure == in_seconds || is_covered) && !is_over_noise) summary.ratios[measure] = {ratio, interval};
    }
  }
  return summaries;
}

}  // namespace powermeter
