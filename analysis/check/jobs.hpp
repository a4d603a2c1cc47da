#pragma once

// The jobs in the output of Slurm's `sacct -P`.

#include "analysis/check/findings.hpp"
#include "analysis/energy/warning.hpp"
#include "analysis/logs/dates.hpp"

namespace powermeter::check {

struct Job {
  JobFacts facts;
  Span span;  ///< One that is still running ends at `Time::max()`.

  double cpus_on_a_node = 0;  ///< 0 if the file does not say.
};

struct JobsFile {
  std::vector<Job> jobs{};  ///< In the order of their starts, and without their steps.
  std::vector<LeftOut> left_out{};
  std::vector<Warning> warnings{};
  bool has_users = false;
  bool has_accounts = false;
};

struct JobDates {
  TimeZone zone;  ///< For those that have none.
  DateOrder order = DateOrder::unknown;
  /// When the logs begin. It is asked only if no date shows whether its day or its month comes first.
  std::function<std::optional<Time>()> near{};
};

/// A row that cannot be read is left out, and named. Throws `InputError` if no job is left.
JobsFile parse_jobs(std::string_view bytes, const std::string& source, const JobDates& dates);

}  // namespace powermeter::check
