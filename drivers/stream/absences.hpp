#pragma once

#include "drivers/base/time_span.hpp"
#include "drivers/stream/rows.hpp"

namespace powermeter {

/// When lines were no columns, for rows that have been given the same columns throughout.
struct Absences {
  std::vector<std::pair<std::size_t, Span>> spans;  ///< Each with its column.

  /// Tells their cells from those that are merely empty.
  void mark(Rows& rows, std::size_t width) const {
    const Batch batch = rows.view(width);
    for (const auto& [column, span] : spans) {
      for (std::size_t row = rows_until(batch, span.from); row < rows_until(batch, span.to) && column < width; ++row)
        rows.values[row * width + column] = no_column_value;
    }
  }
};

}  // namespace powermeter
