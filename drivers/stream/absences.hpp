#pragma once

#include "drivers/base/time_span.hpp"
#include "drivers/stream/rows.hpp"

namespace powermeter {

/// When lines were no columns, for rows that have been given the same columns throughout.
struct Absences {
  std::vector<std::pair<std::size_t, Span>> spans;  ///< Each with its line.

  /// Tells their cells from those that are merely empty. `columns` has the place of each line.
  void mark(Rows& rows, std::size_t width, std::span<const std::size_t> columns) const {
    const Batch batch = rows.view(width);
    for (const auto& [line, span] : spans) {
      const std::size_t column = line < columns.size() ? columns[line] : width;
      for (std::size_t row = rows_until(batch, span.from); row < rows_until(batch, span.to) && column < width; ++row)
        rows.values[row * width + column] = no_column_value;
    }
  }
};

}  // namespace powermeter
