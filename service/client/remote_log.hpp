#pragma once

#include "analysis/logs/log_report.hpp"

namespace powermeter::service {

/// Prepares a request whose logs may be meters of daemons: each gets a way to fetch the window, and times that count
/// from the first or the last row become Unix times. Throws `Error`.
void resolve_remote_logs(ReportRequest& request);

}  // namespace powermeter::service
