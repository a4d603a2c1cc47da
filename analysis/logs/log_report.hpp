#pragma once

#include <functional>

#include "analysis/logs/log_set.hpp"
#include "analysis/render/pictures/timeline.hpp"
#include "analysis/results/results.hpp"

namespace powermeter {

struct LogReport {
  Results results;
  Timeline timeline;
  std::optional<Results> experiment{};  ///< If they are the logs of one.
};

/// Reads the logs in one pass, unless it must first find where one ends. Throws `InputError`.
LogReport report_on_logs(const ReportRequest& request);

}  // namespace powermeter
