#pragma once

#include <functional>

#include "analysis/energy/warning.hpp"
#include "analysis/logs/series_spool.hpp"
#include "service/protocols/http/url.hpp"

namespace powermeter::service {

/// Whether a query only names series, so that their own samples can be had.
bool is_series_selector(std::string_view query);

/// Fetches a window through Prometheus's HTTP interface, in pages that the server can take. A selector gives its
/// samples as they were stored, and any other query its value every 15 s. `on_progress` gets the share that is done.
/// Returns the reasons to doubt the samples. Throws `Error`.
std::vector<Warning> download_series(const HttpUrl& server, const std::string& query, const Span& window,
                                     SeriesSpool& spool, const std::function<void(double)>& on_progress);

}  // namespace powermeter::service
