#pragma once

#include "analysis/check/check.hpp"
#include "cli/result_files.hpp"

namespace powermeter::cli {

/// What `check`, `report` and `plot` are told of rules and jobs.
struct CheckArguments {
  std::vector<std::string> rules;
  std::vector<std::string> patterns;
  std::optional<double> idle_watts;
  std::optional<double> peak_watts;
  std::string nodes;
  std::string jobs;
  std::string zone;

  Command::Group options();
  [[nodiscard]] bool are_given() const;
  [[nodiscard]] NamedPaths inputs() const;
  /// Reads the files, and fits `logs` to the jobs. Throws `InputError`.
  [[nodiscard]] check::CheckRequest load(ReportRequest& logs) const;
};

/// Sets the ends of the window that are not given, so that a server is asked only for the time of the jobs.
void fit_window_to_jobs(const check::CheckRequest& checks, ReportRequest& logs);

}  // namespace powermeter::cli
