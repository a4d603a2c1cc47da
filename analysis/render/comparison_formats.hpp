#pragma once

#include "analysis/render/tables.hpp"
#include "analysis/results/comparison.hpp"

namespace powermeter {

ResultTable change_table(const Comparison& comparison);
std::string comparison_json(const Comparison& comparison);

}  // namespace powermeter
