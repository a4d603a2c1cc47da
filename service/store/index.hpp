#pragma once

// A segment's index has the sums of each thousand rows, so that a long window need not be read.
// It is a cache, in the machine's own byte order. Whatever it lacks is taken from the rows.

#include "analysis/energy/interval_sums.hpp"
#include "service/store/history.hpp"

namespace powermeter::service {

/// The records that lie wholly in the window, in order. Throws `Error`.
void read_index(const Segment& segment, const Span& window, const IntervalSums::Emit& visit);

/// Where the index ends, if it is whole and was made from the log as that is now.
std::optional<Time> end_of_whole_index(const Segment& segment);

/// Goes on with the newest index that lags behind its rows, for a moment. Returns false if none does. Throws `Error`.
bool extend_an_index(const History& history);

}  // namespace powermeter::service
