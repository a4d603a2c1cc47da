#pragma once

#include "analysis/logs/log_report.hpp"
#include "cli/result_files.hpp"

namespace powermeter::cli {

/// The options of every command that reads logs.
Command::Group log_options(ReportRequest& request);

/// Checks the result files, and reads the logs behind a progress bar.
LogReport read_logs(ReportRequest request, const ResultFiles& files);

}  // namespace powermeter::cli
