#pragma once

// The series of one meter as rows, each at a time at which the server has a sample.

#include <array>
#include <memory>

#include "analysis/logs/log_files.hpp"
#include "analysis/logs/series_spool.hpp"

namespace powermeter::service {

inline constexpr std::array<std::string_view, 4> counter_names{
    "powermeter_energy_joules_total", "powermeter_negative_energy_joules_total", "powermeter_measured_seconds_total",
    "powermeter_estimated_seconds_total"};

/// A line's counters in the order of `counter_names`, or only its watts. Null for one that the server lacks.
using LineSeries = std::array<const SeriesSpool::Series*, counter_names.size()>;

/// Plain rows, for the energy rule.
FetchedLog::Reader read_watts(const std::shared_ptr<const SeriesSpool>& spool, const std::vector<LineSeries>& lines);

/// Rows as `StatedColumns::of_means` lays them out, each of the time since the scrape before it.
FetchedLog::Reader read_counters(const std::shared_ptr<const SeriesSpool>& spool, const std::vector<LineSeries>& lines);

}  // namespace powermeter::service
