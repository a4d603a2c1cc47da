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
  std::optional<double> idle_watts{};
  std::optional<double> peak_watts{};
  JobsFile jobs{};         ///< With none, the logs as a whole are checked.
  std::string nodes{};     ///< Then: "lines", a list of names, or empty for a node of each meter.
  std::string share{};     ///< "cpus" or "equal". If it is empty, CPUs are used where they are known.
  std::string group_by{};  ///< "user" or "account".
  std::optional<double> price{};
  std::optional<double> co2_grams{};

  /// A rule has a load, and the watts are not given. The logs are then read twice.
  [[nodiscard]] bool must_find_watts() const;
};

struct CheckReport {
  Verdict verdict;
  std::vector<Warning> warnings;
};

class Checker {
 public:
  /// `request` must outlive it.
  explicit Checker(const CheckRequest& request);

  /// Reads these logs side by side. Throws `InputError`.
  void add(const ReportRequest& logs);
  CheckReport finish();

 private:
  const CheckRequest& request_;
  std::vector<bool> was_applied_;
  CheckReport report_;
  bool has_node_of_several_lines_ = false;
};

/// Empty if it has neither jobs nor nodes.
NodeFilter nodes_named_by(const CheckRequest& request);

}  // namespace powermeter::check
