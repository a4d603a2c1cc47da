#pragma once

#include <string>

#include "bindings/sections/costs.hpp"

namespace powermeter::sections {

/// `level` is one of those of sections.h.
std::string report_text(const JobCosts& job, int level);

/// With every level.
std::string report_json(const JobCosts& job);

}  // namespace powermeter::sections
