#pragma once

#include "analysis/render/pictures/canvas.hpp"
#include "analysis/render/pictures/timeline.hpp"
#include "analysis/results/results.hpp"

namespace powermeter {

/// Watts over time, under the sections, jobs and markers. A few lines are curves, and many are a heat map.
std::string power_svg(const Sheet& sheet, const Results& results, const Timeline& timeline);

}  // namespace powermeter
