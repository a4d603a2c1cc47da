#include "analysis/energy/figures.hpp"

#include <algorithm>
#include <utility>

namespace powermeter {
namespace {

/// Shares that were read back from a log of means are right only to their nine digits.
double share_of_time(double micros, double whole_micros) {
  return micros <= 0 ? 0 : micros >= whole_micros * (1 - 1e-8) ? 1 : micros / whole_micros;
}

LineFigures line_figures_of(const LineSum& sum, double micros) {
  const bool has_extremes = sum.least_watts <= sum.most_watts;
  return {.joules = sum.joules(),
          .mean_watts = sum.mean_watts(),
          .coverage = share_of_time(sum.measured, micros),
          .estimated = share_of_time(sum.estimated, micros),
          .in_holes = 1 - share_of_time(sum.counted(), micros),
          .counted_seconds = sum.counted() / 1e6,
          .least_watts = has_extremes ? sum.least_watts : std::nan(""),
          .peak_watts = has_extremes ? sum.most_watts : std::nan(""),
          .samples = sum.samples,
          .missing = sum.missing,
          .clipped = sum.clipped};
}

/// `total` has the time in which any term counts. It is covered only as well as the worst of them.
void add_terms(LineFigures& total, std::span<const LineFigures> terms) {
  total.joules = total.estimated = 0;
  total.samples = std::numeric_limits<std::uint64_t>::max();
  for (const LineFigures& term : terms) {
    total.joules += term.joules;
    if (!term.is_column) continue;
    total.coverage = std::min(total.coverage, term.coverage);
    total.estimated = std::max(total.estimated, term.estimated);
    total.samples = std::min(total.samples, term.samples);
    total.missing += term.missing;
    total.clipped += term.clipped;
  }
  if (total.samples == std::numeric_limits<std::uint64_t>::max()) total.samples = 0;
  total.mean_watts = total.counted_seconds > 0 ? total.joules / total.counted_seconds : std::nan("");
}

double seconds_in_any(std::vector<Span> spans) {
  std::sort(spans.begin(), spans.end(), [](const Span& a, const Span& b) { return a.from < b.from; });
  Micros sum{};
  for (Time done = Time::min(); const Span& span : spans) {
    if (span.to <= done) continue;
    sum += span.to - std::max(span.from, done);
    done = span.to;
  }
  return seconds_between({}, Time(sum));
}

template <typename Pick>
LineFigures mean_line_figures(std::span<const Figures* const> runs, Pick pick) {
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
  const auto in_all_runs = [&](auto holds) {
    return std::all_of(runs.begin(), runs.end(), [&](const Figures* run) { return holds(pick(*run)); });
  };

  LineFigures result{.is_column = pick(*runs.front()).is_column};
  for (const auto member :
       {&LineFigures::joules, &LineFigures::mean_watts, &LineFigures::coverage, &LineFigures::estimated,
        &LineFigures::in_holes, &LineFigures::counted_seconds, &LineFigures::net_joules, &LineFigures::idle_watts}) {
    result.*member = mean([&](const LineFigures& figures) { return figures.*member; });
  }
  for (const auto member : {&LineFigures::least_watts, &LineFigures::peak_watts}) {
    if (in_all_runs([&](const LineFigures& figures) { return !std::isnan(figures.*member); }))
      result.*member = mean([&](const LineFigures& figures) { return figures.*member; });
  }
  if (in_all_runs([](const LineFigures& figures) { return figures.percentiles.has_value(); })) {
    for (std::size_t at = 0; double& watts : result.percentiles.emplace()) {
      watts = mean([&](const LineFigures& figures) { return figures.percentiles.value()[at]; });
      ++at;
    }
  }
  for (const Figures* const run : runs) {
    for (const auto member : {&LineFigures::samples, &LineFigures::missing, &LineFigures::clipped})
      result.*member += pick(*run).*member;
  }
  return result;
}

}  // namespace

std::size_t MeterNames::summed_lines() const {
  return lines.size() - static_cast<std::size_t>(
                            std::count_if(places.begin(), places.end(), std::mem_fn(&LinePlace::is_inside_own_meter)));
}

bool MeterNames::has_sum() const {
  return std::none_of(places.begin(), places.end(), std::mem_fn(&LinePlace::may_overlap_in_meter));
}

void LineFigures::withhold() {
  joules = mean_watts = least_watts = peak_watts = std::nan("");
  percentiles.reset();
}

Figures Figures::of(std::vector<MeterFigures> meters, double seconds, std::span<const MeterNames> names) {
  std::vector<LineFigures> terms;
  std::vector<Span> counted;
  std::vector<const MeterFigures*> whole_meters;
  std::size_t outermost_meters = 0;
  bool may_overlap = false;
  for (std::size_t index = 0; MeterFigures & meter : meters) {
    const MeterNames& own = names[index++];
    const std::size_t known = terms.size();
    for (std::size_t at = 0; at < meter.lines.size(); ++at) {
      meter.lines[at].is_in_sum = at < own.summed_lines();
      meter.lines[at].is_in_total = own.places.empty() || own.places[at].inside.empty();
      if (meter.lines[at].is_in_total) terms.push_back(meter.lines[at]);
      may_overlap = may_overlap || (!own.places.empty() && own.places[at].may_overlap);
    }
    if (meter.summed_lines != own.summed_lines()) {
      meter.sum = {.coverage = 1, .in_holes = meter.sum.in_holes, .counted_seconds = meter.sum.counted_seconds};
      add_terms(meter.sum, std::span(meter.lines).first(own.summed_lines()));
    }
    if (!own.has_sum()) meter.sum.withhold();
    const std::vector<Span> spans = std::exchange(meter.counted, {});
    if (terms.size() == known) continue;
    ++outermost_meters;
    if (terms.size() - known == own.summed_lines()) whole_meters.push_back(&meter);
    counted.insert(counted.end(), spans.begin(), spans.end());
  }
  LineFigures total{.coverage = 1, .counted_seconds = seconds_in_any(std::move(counted))};
  total.in_holes = 1 - share_of_time(total.counted_seconds, seconds);
  add_terms(total, terms);
  if (outermost_meters == 1 && whole_meters.size() == 1) total = whole_meters.front()->sum;
  if (may_overlap) total.withhold();
  return {seconds, std::move(meters), total};
}

bool Figures::has_no_holes() const {
  return total.in_holes == 0 && std::all_of(meters.begin(), meters.end(), [](const MeterFigures& meter) {
           return std::none_of(meter.lines.begin(), meter.lines.end(), std::mem_fn(&LineFigures::has_holes));
         });
}

std::vector<std::string> full_line_names(std::span<const MeterNames> meters) {
  std::vector<std::string> names;
  for (const MeterNames& meter : meters) {
    for (const std::string& line : meter.lines) names.push_back(meters.size() > 1 ? meter.meter + "." + line : line);
  }
  return names;
}

MeterFigures figures_of(const MeterSums& sums, double seconds) {
  const double micros = seconds * 1e6;
  MeterFigures figures{{}, line_figures_of(sums.total, micros)};
  for (const LineSum& line : sums.lines)
    figures.lines.emplace_back(line_figures_of(line, micros - line.absent)).is_column =
        line.absent == 0 || line.absent < sums.micros;
  figures.summed_lines = std::min(sums.summed_lines, figures.lines.size());
  add_terms(figures.sum, std::span(figures.lines).first(figures.summed_lines));
  // A row with an empty cell has no sum, and may have been the peak.
  if (figures.sum.missing > 0 && figures.summed_lines > 1)
    figures.sum.least_watts = figures.sum.peak_watts = std::nan("");
  return figures;
}

void subtract_idle(Figures& figures, const Figures& idle) {
  figures.total.net_joules = 0 * figures.total.joules;  // NaN if the total is withheld.
  figures.total.idle_watts = idle.total.mean_watts;
  for (std::size_t index = 0; index < figures.meters.size(); ++index) {
    MeterFigures& meter = figures.meters[index];
    meter.sum.net_joules = 0 * meter.sum.joules;
    meter.sum.idle_watts = idle.meters[index].sum.mean_watts;
    for (std::size_t place = 0; LineFigures & line : meter.lines) {
      line.idle_watts = idle.meters[index].lines[place++].mean_watts;
      // With one line's baseline unknown, the total is NaN rather than a guess.
      line.net_joules = line.counted_seconds > 0 ? line.joules - line.idle_watts * line.counted_seconds : 0;
      meter.sum.net_joules += line.is_in_sum ? line.net_joules : 0;
      figures.total.net_joules += line.is_in_total ? line.net_joules : 0;
    }
  }
}

void forget_extremes(Figures& figures) {
  const auto forget = [](LineFigures& line) {
    line.least_watts = line.peak_watts = std::nan("");
    line.percentiles.reset();
  };
  forget(figures.total);
  for (MeterFigures& meter : figures.meters) {
    forget(meter.sum);
    std::for_each(meter.lines.begin(), meter.lines.end(), forget);
  }
}

Figures mean_of(std::span<const Figures* const> runs) {
  Figures mean = *runs.front();
  if (runs.size() == 1) return mean;
  mean.seconds = 0;
  for (const Figures* const run : runs) mean.seconds += run->seconds;
  mean.seconds /= static_cast<double>(runs.size());
  mean.total = mean_line_figures(runs, [](const Figures& run) -> const LineFigures& { return run.total; });
  for (std::size_t meter = 0; meter < mean.meters.size(); ++meter) {
    mean.meters[meter].sum =
        mean_line_figures(runs, [&](const Figures& run) -> const LineFigures& { return run.meters[meter].sum; });
    for (std::size_t line = 0; line < mean.meters[meter].lines.size(); ++line) {
      mean.meters[meter].lines[line] = mean_line_figures(
          runs, [&](const Figures& run) -> const LineFigures& { return run.meters[meter].lines[line]; });
    }
  }
  return mean;
}

}  // namespace powermeter
