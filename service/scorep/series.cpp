#include "service/scorep/series.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "drivers/core/input.hpp"

namespace powermeter::scorep {

void Series::add(const service::Piece& piece) {
  const Span part{std::max(piece.from, open_.to), std::min(piece.to, run_.to)};
  if (std::isnan(piece.watts) || part.from >= part.to) return;
  skip_to(part.from);
  open_.to = part.to;
  joules_ += piece.watts * seconds_between(part.from, part.to);
  if (open_.to - open_.from >= every_) end_interval();
}

std::vector<Series::Sample> Series::finish() {
  end_interval();
  if (!samples_.empty()) skip_to(run_.to);
  return std::move(samples_);
}

void Series::end_interval() {
  if (open_.from < open_.to) keep(open_.to, std::exchange(joules_, 0) / seconds_between(open_.from, open_.to));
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
