#pragma once

#include "analysis/render/pictures/lanes.hpp"
#include "analysis/render/pictures/timeline.hpp"
#include "analysis/results/results.hpp"

namespace powermeter {

TimeAxis time_axis(const Span& span, double most_steps);
void draw_trace(Canvas& canvas, const PlotTrace& trace, std::size_t line, const TimeAxis& x, const Axis& y,
                std::size_t style, std::string_view name);
/// Those of its legend, now and then along it. `phase` is from 0 to 1, and keeps them apart from other curves'.
void draw_signs(Canvas& canvas, const PlotTrace& trace, std::size_t line, const TimeAxis& x, const Axis& y,
                std::size_t style, double phase);

/// Watts over time, under the sections, jobs and markers. A few lines are curves, and many are a heat map.
std::string power_svg(const Sheet& sheet, const Results& results, const Timeline& timeline);

}  // namespace powermeter
