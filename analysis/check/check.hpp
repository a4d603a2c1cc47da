#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/check/jobs.hpp"
#include "analysis/check/machine.hpp"

namespace powermeter::check {

struct CheckRequest {
  std::vector<Rule> rules{};
  std::optional<NodeWatts> watts{};  ///< Needed if a rule has a load.
  std::vector<Job> jobs{};           ///< With none, the logs as a whole are checked.
  std::string nodes{};               ///< Then: "lines", a list of names, or empty for a node of each meter.
};

struct CheckReport {
  Verdict verdict;
  std::vector<Warning> warnings;
};

/// With no subjects yet.
Verdict begin_verdict(const CheckRequest& request);

/// Reads the logs side by side in one pass, and adds their subjects. Throws `InputError`.
void check_logs(LogSet& logs, const CheckRequest& request, CheckReport& report);

/// Puts subjects and findings in their order.
void rank(Verdict& verdict);

}  // namespace powermeter::check
