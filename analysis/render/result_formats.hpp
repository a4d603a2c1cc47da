#pragma once

#include <string>

#include "analysis/results/results.hpp"

// docs/formats.md is the reference for the JSON and the CSV.

namespace powermeter {

std::string results_json(const Results& results);
std::string results_csv(const Results& results);

}  // namespace powermeter
