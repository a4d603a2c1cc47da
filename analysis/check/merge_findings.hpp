#pragma once

#include "analysis/check/findings.hpp"
#include "analysis/check/rules.hpp"

namespace powermeter::check {

/// Takes findings as watchers give them, each before those of its children. Puts them in order of time, and makes one
/// of those that their rule says to merge.
std::vector<Finding> merge_findings(std::vector<Finding> findings, const std::vector<Rule>& rules);

}  // namespace powermeter::check
