#pragma once

#include "analysis/logs/log_source.hpp"

namespace powermeter {

struct JoinSetup {
  const ReadOptions& reading;
  bool are_apart = false;  ///< The user says so. Constant rows are then no sign of a copy.
  std::function<void(Warning)> warn;
};

/// Makes one meter of the logs with the same lines that follow one another, and leaves out rows that another log has
/// too. They must be files. Throws `InputError`.
std::vector<LogFiles> join_logs(std::vector<LogFiles> logs, const JoinSetup& setup);

}  // namespace powermeter
