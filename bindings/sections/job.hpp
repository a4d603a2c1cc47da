#pragma once

#include <string>
#include <vector>

#include "bindings/sections/costs.hpp"

namespace powermeter::sections {

/// Fetches each meter's watts once, shares them among its processes, and gives it their sections as markers. The first
/// trace is this process's. A meter that fails has no joules, and a warning. Throws `Error` for a damaged trace.
JobCosts settle_job(const std::vector<Trace>& traces, const std::vector<std::string>& warnings);

}  // namespace powermeter::sections
