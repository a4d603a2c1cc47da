#pragma once

#include "analysis/logs/log_set.hpp"
#include "service/protocols/http/url.hpp"

namespace powermeter::service {

struct ClusterQuery {
  std::optional<HttpUrl> server;
  std::string query;  ///< Empty, or only labels in braces, for our own counters. Otherwise any series of watts.
  std::string node_label = "instance";
};

/// Fetches the window of `request` from a time-series server, and gives it a log for each meter of each node. Times
/// that count back from the last row count from now. Throws `Error`.
void fetch_cluster_logs(const ClusterQuery& query, ReportRequest& request);

}  // namespace powermeter::service
