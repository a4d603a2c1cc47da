#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/check/jobs.hpp"
#include "analysis/check/machine.hpp"
#include "analysis/energy/warning.hpp"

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

class Checker {
 public:
  /// `request` must outlive it.
  explicit Checker(const CheckRequest& request);

  /// Reads these logs side by side,  in one pass. Throws `InputError`.
  void add(const ReportRequest& logs);
  CheckReport finish();

 private:
  const CheckRequest& request_;
  std::vector<bool> was_applied_;
  CheckReport report_;
};

/// For `ReportRequest::group_of`: logs may be one meter's if they are in one folder, and named after the same nodes.
std::function<std::string(const std::string&)> group_by_node(const CheckRequest& request);

}  // namespace powermeter::check
