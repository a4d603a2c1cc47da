#pragma once

#include <span>
#include <vector>

#include "analysis/results/results.hpp"

namespace powermeter {

/// Warnings for the impossible values and line errors in a window, and for a log that was removed at any time.
std::vector<Warning> event_warnings(std::span<const Event> faults, const Span& window);

}  // namespace powermeter
