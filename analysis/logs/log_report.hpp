#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "analysis/logs/log_source.hpp"
#include "analysis/logs/time_spec.hpp"
#include "analysis/pictures/timeline.hpp"
#include "analysis/results/results.hpp"

namespace powermeter {

struct ReportRequest {
  std::vector<std::string> logs;
  std::string events{};  ///< In place of the file beside the log.
  std::string calibration{};
  std::string lines{};
  std::optional<TimeSpec> from{};
  std::optional<TimeSpec> to{};
  std::optional<std::chrono::microseconds> idle{};  ///< This much of the start is the baseline.
  bool wants_traces = false;
  std::function<void(double)> on_progress{};  ///< With the share that has been read.
  std::map<std::string, RemoteLog> remote{};  ///< For those of the `logs` that are addresses.
};

struct LogReport {
  Results results;
  Timeline timeline;
};

/// Reads the logs in one pass, unless it must first find where one ends, or its period. Throws `InputError`.
LogReport report_on_logs(const ReportRequest& request);

}  // namespace powermeter
