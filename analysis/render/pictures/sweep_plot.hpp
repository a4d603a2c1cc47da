#pragma once

#include <span>
#include <string>
#include <string_view>

#include "analysis/diagnose/probe.hpp"

namespace powermeter {

/// Frame rate and CPU share against the number of lines. `results` must not be empty.
std::string sweep_svg(std::string_view title, std::span<const ProbeResult> results);

}  // namespace powermeter
