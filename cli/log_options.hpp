#pragma once

#include "analysis/logs/log_report.hpp"
#include "cli/check_options.hpp"
#include "cli/overlap_options.hpp"
#include "service/protocols/prometheus/cluster_logs.hpp"

namespace powermeter::cli {

/// The options of every command that reads logs.
Command::Group log_options(ReportRequest& request);

/// For the tables of other tools.
Command::Group table_options(ReportRequest& request);

/// For the commands that can read a time-series server instead. It makes the first of `logs` optional.
Command::Group cluster_options(service::ClusterQuery& cluster, Command::Group& logs);

/// The logs and what goes with them, which no result may replace.
NamedPaths inputs_of(const ReportRequest& request, NamedPaths others = {});

/// Asks the daemons among the logs what they have, or fetches the cluster's rows, and sets up a progress bar.
void prepare_to_read(ReportRequest& request, const service::ClusterQuery& cluster = {});

/// Checks the result files, and reads the logs: a second time if there are rules or jobs.
LogReport read_logs_or_results(ReportRequest request, const ResultFiles& files, const CheckArguments& checks,
                               const service::ClusterQuery& cluster = {});

}  // namespace powermeter::cli
