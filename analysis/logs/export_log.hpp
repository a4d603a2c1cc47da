#pragma once

#include "analysis/logs/log_set.hpp"

namespace powermeter {

/// Takes a CSV log in whole rows.
using TextSink = std::function<void(std::string_view)>;

struct WrittenLog {
  std::uint64_t rows_read = 0;
  std::uint64_t rows_written = 0;
  std::string events;  ///< The markers and losses of its rows, as JSON Lines.
  std::vector<Warning> warnings;
};

/// Writes any logs as one of our own, with the same joules. Throws `InputError`.
WrittenLog export_log(const ReportRequest& request, const TextSink& write);

/// Of logs that have been read.
std::string events_within(LogSet& logs, const Span& span);

/// What follows the time in a row that states its time: each line's watts, and then its two shares.
std::string stated_cells(const MeterSums& sums, std::string_view after_watts);

}  // namespace powermeter
