#include "analysis/energy/account.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace powermeter {
namespace {

constexpr std::size_t most_holes = 1000;

void extend(std::vector<Span>& spans, const Span& span, std::size_t most = ~std::size_t{0}) {
  if (!spans.empty() && spans.back().to == span.from) {
    spans.back().to = span.to;
  } else if (spans.size() < most) {
    spans.push_back(span);
  }
}

}  // namespace

void EnergyAccount::begin_span(WindowId window, Time from) {
  windows_[window].spans.push_back({from, Time::max()});
}

void EnergyAccount::end_span(WindowId window, Time to) {
  windows_.at(window).spans.back().to = to;
}

void EnergyAccount::add_spans(WindowId window, std::span<const Span> spans) {
  windows_[window].spans.assign(spans.begin(), spans.end());
}

void EnergyAccount::add(const Slices& slices) {
  if (slices.size() == 0) return;
  const Span all = slices.span();
  MeterSums sums_of_all(finders_.size());
  slices.for_each(all, [&](const Slice& slice) {
    sums_of_all.add(slice);
    inspect(slice);
  });
  percentiles_.add(slices);

  for (auto& [id, window] : windows_) {
    const std::vector<Span>& spans = window.spans;
    while (window.passed_spans < spans.size() && spans[window.passed_spans].to <= all.from) ++window.passed_spans;
    for (std::size_t at = window.passed_spans; at < spans.size() && spans[at].from < all.to; ++at) {
      const Span& span = spans[at];
      if (span.is_empty()) continue;
      MeterSums& sums = window.sums ? *window.sums : window.sums.emplace(finders_.size());
      percentiles_.select(id, slices, span);
      if (span.from <= all.from && span.to >= all.to) {
        sums.merge(sums_of_all);
        continue;
      }
      slices.for_each(span, [&](Slice slice) {
        // A value that reaches into two spans of one window is still one sample.
        if (slice.rows == 1 && sums.micros > 0 && slice.span.from < sums.span.to) slice.rows = 0;
        sums.add(slice, span);
      });
    }
  }
}

void EnergyAccount::inspect(const Slice& slice) {
  if (slice.covers.empty() && slice.rows == 1 && have_all_had_values_) {
    const Time time = slice.span.to;
    for (std::size_t line = 0; const double watts : slice.watts) {
      if (const auto lone = finders_[line++].add(time, watts)) keep_lone(lone, line - 1);
    }
    return extend(counted_, slice.span);
  }
  have_all_had_values_ = have_all_had_values_ || slice.covers.empty();
  bool has_hole = slice.is_hole;
  for (std::size_t line = 0; line < finders_.size(); ++line) {
    const Cover& cover = slice.cover(line);
    if (cover.is_own) {
      has_had_value_[line] = 1;
      if (const auto lone = finders_[line].add(slice.span.to, slice.watts[line]); lone && slice.rows == 1)
        keep_lone(lone, line);
    } else {
      has_hole = has_hole || (cover.counted() == 0 && cover.is_column && has_had_value_[line] != 0);
    }
  }
  if (has_hole) extend(holes_, slice.span, most_holes);
  if (slice.total_cover().counted() > 0) extend(counted_, slice.span);
}

void EnergyAccount::keep_lone(std::optional<LoneValue> value, std::size_t line) {
  const auto whole = windows_.find(0);
  if (!value || whole == windows_.end()) return;
  const Span& span = whole->second.spans.back();
  value->line = line;
  // The value that ends after the window may still reach into it.
  const Micros length = to_micros(value->joules / (value->watts - value->neighbour_watts));
  if (value->time > span.from && value->time - length < span.to) keep_if_weighty(lone_values_, *value);
}

MeterFigures EnergyAccount::take(WindowId window, double seconds) {
  for (std::size_t line = 0; line < finders_.size() && window == 0; ++line) keep_lone(finders_[line].finish(), line);
  const Window taken = std::move(windows_[window]);
  windows_.erase(window);

  MeterFigures figures = figures_of(taken.sums.value_or(MeterSums(finders_.size())), seconds);
  if (window == 0) figures.lone_values = std::exchange(lone_values_, {});
  const std::vector<std::optional<Percentiles>> percentiles = percentiles_.take(window);
  for (std::size_t line = 0; line < figures.lines.size(); ++line) figures.lines[line].percentiles = percentiles[line];
  if (!std::isnan(figures.sum.peak_watts)) figures.sum.percentiles = percentiles.back();

  for (const Span& span : taken.spans) {
    const auto is_before = [&](const Span& counted) { return counted.to <= span.from; };
    for (auto counted = std::partition_point(counted_.begin(), counted_.end(), is_before);
         counted != counted_.end() && counted->from < span.to; ++counted)
      figures.counted.push_back(overlap_of(*counted, span));
  }
  return figures;
}

}  // namespace powermeter
