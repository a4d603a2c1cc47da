#pragma once

#include "analysis/energy/slices.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter {

/// Appends the slices of rows that say what time they stand for, as means and folded rows do. They follow `after`.
/// `columns` has each line's place among the log's lines, or `no_column`. Throws `InputError`, naming the row by its
/// time.
void add_stated_rows(const Batch& batch, const StatedColumns& stated, std::span<const std::size_t> columns, Time after,
                     std::vector<bool>& was_column, Slices& out);

}  // namespace powermeter
