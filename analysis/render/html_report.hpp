#pragma once

#include <string>

#include "analysis/render/pictures/timeline.hpp"
#include "analysis/results/results.hpp"

// Pages that give the answer, then how far to trust it, and then the detail.

namespace powermeter {

/// `experiment` is the one that the logs are of, if any.
std::string html_report(const Results& results, const Timeline& timeline, const Results* experiment = nullptr);

/// For logs that were checked one by one.
std::string html_verdict(const check::Verdict& verdict, const std::vector<Warning>& warnings);

}  // namespace powermeter
