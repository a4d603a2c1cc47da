#pragma once

#include "analysis/crosscheck/crosscheck.hpp"
#include "analysis/render/pictures/canvas.hpp"

namespace powermeter {

/// Both meters over time, and below that against each other.
std::string crosscheck_svg(const Sheet& sheet, const Crosscheck& check);

}  // namespace powermeter
