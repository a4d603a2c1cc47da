#pragma once

#include <string>

#include "analysis/render/timeline.hpp"
#include "analysis/results/results.hpp"

namespace powermeter {

/// One page that has no script and fetches nothing.
std::string html_report(const Results& results, const Timeline& timeline);

}  // namespace powermeter
