#pragma once

#include "analysis/logs/log_report.hpp"
#include "cli/check_options.hpp"

namespace powermeter::cli {

/// The options of every command that reads logs.
Command::Group log_options(ReportRequest& request);

/// The logs and what goes with them, which no result may replace.
NamedPaths inputs_of(const ReportRequest& request, NamedPaths others = {});

/// Asks the daemons among the logs what they have, and sets up a progress bar.
void prepare_to_read(ReportRequest& request);

/// Checks the result files, and reads the logs: a second time if there are rules or jobs.
LogReport read_logs(ReportRequest request, const ResultFiles& files, const CheckArguments& checks);

}  // namespace powermeter::cli
