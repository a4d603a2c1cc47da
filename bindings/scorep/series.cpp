#include "bindings/scorep/series.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace powermeter::scorep {

void Series::add(const Slice& slice, double watts) {
  const Span part = overlap_of(slice.span, run_);
  if (std::isnan(watts) || part.is_empty()) return;
  skip_to(part.from);
  open_.to = part.to;
  sum_.add(watts, static_cast<double>(part.length().count()));
  if (open_.length() >= every_ && slice.rows > 0) end_interval();
}

std::vector<Series::Sample> Series::finish() {
  end_interval();
  if (!samples_.empty()) skip_to(run_.to);
  return std::move(samples_);
}

void Series::end_interval() {
  if (open_.from < open_.to) keep(open_.to, sum_.mean_watts());
  sum_ = {};
  open_.from = open_.to;
}

void Series::skip_to(Time time) {
  if (time <= open_.to) return;
  end_interval();
  keep(time, std::nan(""));
  open_ = {time, time};
}

void Series::keep(Time time, double watts) {
  // It shows where the first interval begins.
  if (samples_.empty()) samples_.push_back({run_.from, watts});
  samples_.push_back({time, watts});
}

}  // namespace powermeter::scorep
