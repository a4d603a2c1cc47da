#pragma once

#include <string>
#include <string_view>

#include "analysis/render/timeline.hpp"
#include "analysis/results/results.hpp"

// SVG pictures of a report.

namespace powermeter {

/// Watts over time: in total and for each line, under the sections and markers, with gaps shaded.
std::string power_svg(std::string_view title, const Results& results, const Timeline& timeline);

/// A bar for each line's joules.
std::string energy_svg(const Results& results);

}  // namespace powermeter
