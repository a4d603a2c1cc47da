#pragma once

#include "drivers/stream/rows.hpp"

namespace powermeter {

/// A column that someone has added up from others, as a spreadsheet's total.
struct SumColumn {
  std::size_t column = 0;
  std::vector<std::size_t> terms;
  double tolerance = 0;  ///< For the rounding of its cells.

  /// The first row in which it is not, if there is one. Rows with an empty cell do not tell.
  [[nodiscard]] std::optional<Time> find_exception(const Batch& rows) const;
};

/// Those of `suspects` that are the sum of two or more varying ones of `columns`, in all these rows. With over 16
/// columns, the terms must be neighbours.
std::vector<SumColumn> find_sum_columns(const Batch& rows, std::vector<std::size_t> columns,
                                        std::span<const std::size_t> suspects);

}  // namespace powermeter
