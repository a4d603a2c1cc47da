#pragma once

// What a window of a history adds up to. Long ones are read from the index, and only their edges from the rows.

#include "analysis/energy/sums.hpp"
#include "service/store/history.hpp"

namespace powermeter::service {

MeterSums sum_window(const History& history, const Span& window, const std::vector<Line>& lines);

/// The same in about `points` consecutive pieces, each of whole rows, and none across a hole.
void outline_window(const History& history, const Span& window, const std::vector<Line>& lines, std::size_t points,
                    const std::function<void(const MeterSums&)>& visit);

}  // namespace powermeter::service
