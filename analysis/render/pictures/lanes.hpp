#pragma once

// The named bars above a plot over time: sections, jobs and findings.

#include "analysis/render/pictures/axes.hpp"
#include "analysis/render/pictures/timeline.hpp"
#include "analysis/results/results.hpp"

namespace powermeter {

/// An axis of the seconds since `origin`.
struct TimeAxis : Axis {
  Time origin;

  [[nodiscard]] double at(Time time) const { return Axis::at(std::clamp(seconds_between(origin, time), low, high)); }
};

/// The weightiest come first. It says how many did not fit in `most_rows`.
void draw_lanes(Canvas& canvas, const TimeAxis& x, const Results& results, const Timeline& timeline,
                std::size_t most_rows);

}  // namespace powermeter
