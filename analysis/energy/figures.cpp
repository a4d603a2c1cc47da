#include "analysis/energy/figures.hpp"

#include <algorithm>

namespace powermeter {
namespace {

/// A line with no value at all adds nothing, and shows in the coverage.
void add_known(double& sum, double term) {
  if (!std::isnan(term)) sum = std::isnan(sum) ? term : sum + term;
}

Tally sum_of(std::span<const Tally> terms) {
  Tally sum{.coverage = 1, .samples = std::numeric_limits<std::uint64_t>::max()};
  for (const Tally& term : terms) {
    sum.joules += term.joules;
    add_known(sum.mean_watts, term.mean_watts);
    add_known(sum.idle_watts, term.idle_watts);
    // Net joules with one line's baseline unknown would be a guess.
    sum.net_joules = &term == terms.data() ? term.net_joules : sum.net_joules + term.net_joules;
    sum.coverage = std::min(sum.coverage, term.coverage);
    sum.samples = std::min(sum.samples, term.samples);
    sum.missing += term.missing;
    sum.clipped += term.clipped;
  }
  return sum;
}

template <typename Pick>
Tally mean_tally(std::span<const Figures* const> runs, Pick pick) {
  const auto mean = [&](auto figure_of) {
    double sum = std::nan("");
    double count = 0;
    for (const Figures* const run : runs) {
      const double figure = figure_of(pick(*run));
      add_known(sum, figure);
      count += std::isnan(figure) ? 0 : 1;
    }
    return sum / std::max(count, 1.0);
  };
  Tally result;
  for (const auto member :
       {&Tally::joules, &Tally::mean_watts, &Tally::coverage, &Tally::net_joules, &Tally::idle_watts}) {
    result.*member = mean([&](const Tally& tally) { return tally.*member; });
  }
  Percentiles percentiles{};
  for (std::size_t at = 0; at < percentiles.size(); ++at) {
    percentiles[at] =
        mean([&](const Tally& tally) { return tally.percentiles ? (*tally.percentiles)[at] : std::nan(""); });
  }
  const auto has_percentiles = [&](const Figures* run) { return pick(*run).percentiles.has_value(); };
  if (std::all_of(runs.begin(), runs.end(), has_percentiles)) result.percentiles = percentiles;
  for (const Figures* const run : runs) {
    for (const auto member : {&Tally::samples, &Tally::missing, &Tally::clipped}) result.*member += pick(*run).*member;
  }
  return result;
}

}  // namespace

std::vector<std::string> full_line_names(std::span<const MeterNames> meters) {
  std::vector<std::string> names;
  for (const MeterNames& meter : meters) {
    for (const std::string& line : meter.lines) names.push_back(meters.size() > 1 ? meter.meter + "." + line : line);
  }
  return names;
}

void add_up(Figures& figures) {
  std::vector<Tally> sums;
  for (MeterFigures& meter : figures.meters) {
    const std::optional<Percentiles> of_rows = meter.sum.percentiles;
    meter.sum = sum_of(meter.lines);
    meter.sum.percentiles = of_rows;
    sums.push_back(meter.sum);
  }
  figures.total = sums.size() == 1 ? sums.front() : sum_of(sums);
}

void subtract_idle(Figures& figures, const Figures& idle) {
  for (std::size_t meter = 0; meter < figures.meters.size(); ++meter) {
    for (std::size_t index = 0; Tally & line : figures.meters[meter].lines) {
      line.idle_watts = idle.meters[meter].lines[index++].mean_watts;
      line.net_joules = line.coverage > 0 ? line.joules - line.idle_watts * line.coverage * figures.seconds : 0;
    }
  }
  add_up(figures);
}

Figures mean_of(std::span<const Figures* const> runs) {
  Figures mean = *runs.front();
  mean.seconds = 0;
  for (const Figures* const run : runs) mean.seconds += run->seconds;
  mean.seconds /= static_cast<double>(runs.size());
  mean.total = mean_tally(runs, [](const Figures& run) -> const Tally& { return run.total; });
  for (std::size_t meter = 0; meter < mean.meters.size(); ++meter) {
    mean.meters[meter].sum =
        mean_tally(runs, [&](const Figures& run) -> const Tally& { return run.meters[meter].sum; });
    for (std::size_t line = 0; line < mean.meters[meter].lines.size(); ++line) {
      mean.meters[meter].lines[line] =
          mean_tally(runs, [&](const Figures& run) -> const Tally& { return run.meters[meter].lines[line]; });
    }
  }
  return mean;
}

}  // namespace powermeter
