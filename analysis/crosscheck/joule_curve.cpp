#include "analysis/crosscheck/joule_curve.hpp"

#include <algorithm>

#include <powermeter/error.hpp>

namespace powermeter {

JouleCurve::JouleCurve(LogSet& logs) {
  constexpr std::size_t most_rows = 100'000'000;
  for (LogSet::Meter& meter : logs.meters) {
    const std::vector<LinePlace>& places = meter.names.places;
    if (std::ranges::any_of(places, &LinePlace::may_overlap))
      throw InputError(logs.title() +
                       " has lines that may overlap, and so no total; choose with --reference-lines or --other-lines");
    Sums sums;
    while (const Slices* const slices = logs.read(meter)) {
      slices->for_each(logs.limits, [&](const Slice& slice) {
        double watts = 0;
        for (std::size_t line = 0; line < places.size(); ++line) {
          if (places[line].inside.empty() && slice.cover(line).is_column)
            watts += slice.cover(line).counted() > 0.99 ? slice.watts[line] : std::nan("");
        }
        const Span span = overlap_of(slice.span, logs.limits);
        if (sums.seconds.empty()) sums.seconds.push_back(seconds_between({}, span.from));
        sums.seconds.push_back(seconds_between({}, span.to));
        sums.joules.push_back(sums.joules.back() +
                              (std::isnan(watts) ? 0 : watts * (sums.seconds.back() - sums.seconds.rbegin()[1])));
        sums.holes.push_back(sums.holes.back() + (std::isnan(watts) ? 1 : 0));
      });
      if (sums.seconds.size() > most_rows)
        throw InputError(logs.title() + " is over the limit of 100 million rows; choose with --from and --to");
    }
    if (sums.seconds.empty()) throw InputError("--from and --to leave nothing of " + logs.title());
    period_ = std::max(period_, to_seconds(meter.source->usual_interval()));
    meters_.push_back(std::move(sums));
  }
}

double JouleCurve::Sums::joules_at(std::size_t row, double time, RowShape shape) const {
  const auto length = [&](std::size_t at) { return seconds[at] - seconds[at - 1]; };
  const auto watts = [&](std::size_t at) { return (joules[at] - joules[at - 1]) / length(at); };
  const auto rise_to_edge = [&](std::size_t next) {
    if (shape == RowShape::flat || next == 0 || next == seconds.size() || holes[next] != holes[next - 1]) return 0.0;
    return (watts(next) - watts(row)) * length(row) / (length(row) + length(next));
  };
  // A cubic with those watts at its edges.
  const double part = (time - seconds[row - 1]) / length(row);
  return joules[row - 1] +
         length(row) * part *
             (watts(row) + (1 - part) * ((1 - part) * rise_to_edge(row - 1) - part * rise_to_edge(row + 1)));
}

double JouleCurve::mean_watts(double from, double to, RowShape shape) const {
  double joules = 0;
  for (const Sums& sums : meters_) {
    if (from < sums.seconds.front() || to > sums.seconds.back()) return std::nan("");
    // The rows that hold the two ends.
    const auto first = static_cast<std::size_t>(std::ranges::upper_bound(sums.seconds, from) - sums.seconds.begin());
    const auto last = static_cast<std::size_t>(std::ranges::lower_bound(sums.seconds, to) - sums.seconds.begin());
    if (first > last || sums.holes[last] != sums.holes[first - 1]) return std::nan("");
    joules += sums.joules_at(last, to, shape) - sums.joules_at(first, from, shape);
  }
  return joules / (to - from);
}

}  // namespace powermeter
