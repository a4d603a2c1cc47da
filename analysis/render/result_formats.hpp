#pragma once

#include <string>

#include "analysis/results/results.hpp"

// docs/formats.md is the reference for the JSON and the CSV.

namespace powermeter {

/// With `experiment`, which a log tells of, its runs are added.
std::string results_json(const Results& results, int indent = 2, const Results* experiment = nullptr);

Json ratio_json(const Ratio& ratio);
std::string results_csv(const Results& results);

}  // namespace powermeter
