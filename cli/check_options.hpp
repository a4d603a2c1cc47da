#pragma once

#include "analysis/check/check.hpp"
#include "cli/result_files.hpp"

namespace powermeter::cli {

/// What `check`, `report` and `plot` are told of rules and jobs.
struct CheckArguments {
  std::vector<std::string> rules;
  std::vector<std::string> patterns;
  std::string jobs;
  check::CheckRequest settings;  ///< All but the rules and the jobs.

  Command::Group options();
  [[nodiscard]] bool are_given() const;
  [[nodiscard]] NamedPaths inputs() const;
  /// Reads the files, and fits `logs` to the jobs. With no rules and no watts, jobs get the default rules only if
  /// `wants_rules`. Throws `InputError`.
  [[nodiscard]] check::CheckRequest load(ReportRequest& logs, bool wants_rules) const;
};

/// Sets the ends of the window that are not given, so that a server is asked only for the time of the jobs.
void fit_window_to_jobs(const check::CheckRequest& checks, ReportRequest& logs);

}  // namespace powermeter::cli
