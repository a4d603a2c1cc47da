#pragma once

#include "analysis/render/pictures/canvas.hpp"
#include "analysis/results/results.hpp"

namespace powermeter {

/// The means of an experiment's commands, with their intervals. `x` is empty for bars, the name of a parameter, or
/// "time". Throws `InputError`.
std::string results_svg(const Sheet& sheet, const Results& results, const std::string& x = {},
                        Measure measure = in_joules);

/// A bar for each line of the first run, the largest first.
std::string energy_svg(const Sheet& sheet, const Results& results);

/// A bar for each job or log that wastes some energy. Empty if none does.
std::string waste_svg(const Sheet& sheet, const check::Verdict& verdict);

}  // namespace powermeter
