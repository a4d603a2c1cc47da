#pragma once

#include "service/history/cursor.hpp"

// What a window of a history adds up to. Long ones are read from the index, and only their edges from the rows.

namespace powermeter::service {

/// The columns of all these layouts, by name, each as the latest has it.
std::vector<Line> merge_columns(const std::vector<LayoutPtr>& layouts);

/// The sums of `lines`, with the window's edges cut as the energy rule says.
Block sum_window(const History& history, const Span& window, const std::vector<Line>& lines);

/// The same in about `points` consecutive pieces, each of whole rows, and none across a hole.
std::vector<Block> outline_window(const History& history, const Span& window, const std::vector<Line>& lines,
                                  std::size_t points);

}  // namespace powermeter::service
