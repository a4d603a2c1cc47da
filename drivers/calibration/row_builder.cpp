#include "drivers/calibration/row_builder.hpp"

#include <algorithm>

#include "drivers/stream/quantities.hpp"

namespace powermeter {
namespace {

template <typename T>
void pick_columns(const T* cells, std::size_t frames, std::size_t wire_columns, const std::vector<std::size_t>& picked,
                  T* out) {
  const std::size_t columns = picked.size();
  for (std::size_t column = 0; column < columns; ++column) {
    const T* const from = cells + picked[column];
#pragma GCC unroll 4
    for (std::size_t frame = 0; frame < frames; ++frame) out[frame * columns + column] = from[frame * wire_columns];
  }
}

template <typename T>
void erase_cells(Cells<T>& cells, std::size_t first, std::size_t count) {
  if (cells.empty()) return;
  const auto begin = cells.begin() + static_cast<std::ptrdiff_t>(first);
  cells.erase(begin, begin + static_cast<std::ptrdiff_t>(count));
}

template <typename T>
void move_tail(Cells<T>& from, std::size_t kept, Cells<T>& to) {
  if (from.size() <= kept) return;
  to.assign(from.begin() + static_cast<std::ptrdiff_t>(kept), from.end());
  from.resize(kept);
}

std::uint64_t count_clipped(std::span<const std::uint16_t> counts, std::uint16_t max_count) {
  // Sums in 16 bits, so that the compiler can use full vectors.
  constexpr std::size_t stretch = 32768;
  const auto limit = static_cast<std::uint16_t>(max_count - 1);
  std::uint64_t total = 0;
  for (std::size_t at = 0; at < counts.size(); at += stretch) {
    std::uint16_t clipped = 0;
    for (const std::uint16_t count : counts.subspan(at, std::min(stretch, counts.size() - at))) {
      clipped = static_cast<std::uint16_t>(clipped + (static_cast<std::uint16_t>(count - 1) >= limit ? 1 : 0));
    }
    total += clipped;
  }
  return total;
}

}  // namespace

RowBuilder::RowBuilder(const Setup& setup, const WireFormat& format)
    : columns_(setup.lines.size()),
      wire_columns_(format.cells()),
      needs_picking_(columns_ != wire_columns_),
      readings_(setup.device->readings),
      max_count_(static_cast<std::uint16_t>(setup.device->max_count)),
      quantities_(static_cast<std::size_t>(std::count_if(setup.lines.begin(), setup.lines.end(), [&](const Line& line) {
        return line.number == setup.lines.front().number;
      }))) {
  const auto index_in = [](const auto& all, auto one) {
    return static_cast<std::size_t>(std::find(all.begin(), all.end(), one) - all.begin());
  };
  for (const Line& line : setup.lines) {
    const std::size_t place = index_in(format.lines, line.number) * (wire_columns_ / format.lines.size()) +
                              index_in(format.quantities, line.quantity);
    needs_picking_ = needs_picking_ || place != picked_.size();
    picked_.push_back(place);
    if (readings_ != Readings::counts || !setup.has_values()) continue;
    for (int count = 0; count <= max_count_; ++count) value_by_count_.push_back(value_of_count(line, count));
  }
}

FrameRoom RowBuilder::room(std::size_t frames) {
  Rows& target = needs_picking_ ? unpicked_ : rows_;
  const std::size_t used = needs_picking_ ? 0 : committed_ * columns_;
  const auto space_in = [&](auto& cells) {
    cells.resize(used + frames * wire_columns_);
    return cells.data() + used;
  };
  return {.counts = readings_ != Readings::values ? space_in(target.counts) : nullptr,
          .values = readings_ != Readings::counts ? space_in(target.values) : nullptr,
          .frames = frames};
}

void RowBuilder::commit(std::size_t frames) {
  const auto settle = [&](auto& cells, const auto& unpicked) {
    cells.resize((committed_ + frames) * columns_);
    if (needs_picking_)
      pick_columns(unpicked.data(), frames, wire_columns_, picked_, cells.data() + committed_ * columns_);
  };
  if (readings_ != Readings::values) settle(rows_.counts, unpicked_.counts);
  if (readings_ != Readings::counts) settle(rows_.values, unpicked_.values);
  committed_ += frames;
}

std::span<Time> RowBuilder::release(std::size_t rows) {
  rows_.times.resize(rows_.size() + rows);
  return std::span(rows_.times).last(rows);
}

void RowBuilder::discard(std::size_t finished_rows, std::size_t held_rows) {
  rows_.times.resize(rows_.size() - finished_rows);
  const std::size_t rows = finished_rows + held_rows;
  erase_cells(rows_.counts, rows_.size() * columns_, rows * columns_);
  erase_cells(rows_.values, rows_.size() * columns_, rows * columns_);
  committed_ -= rows;
}

std::uint64_t RowBuilder::take(Rows& out) {
  out.clear();
  std::swap(out, rows_);
  const std::size_t cells = out.size() * columns_;
  move_tail(out.counts, cells, rows_.counts);
  move_tail(out.values, cells, rows_.values);
  committed_ -= out.size();

  if (!value_by_count_.empty()) {
    out.values.resize(cells);
    const std::size_t columns = columns_;
    const std::size_t table_size = std::size_t{max_count_} + 1;
    const std::uint16_t* count = out.counts.data();
    for (double* value = out.values.data(); value != out.values.data() + cells; value += columns, count += columns) {
      const double* table = value_by_count_.data();
#pragma GCC unroll 4
      for (std::size_t column = 0; column < columns; ++column, table += table_size)
        value[column] = table[count[column]];
    }
  }
  if (quantities_ == 1) return count_clipped(out.counts, max_count_);
  // A line's first column speaks for the others.
  std::uint64_t clipped = 0;
  for (std::size_t at = 0; at < out.counts.size(); at += quantities_)
    clipped += out.counts[at] == 0 || out.counts[at] == max_count_ ? 1U : 0U;
  return clipped;
}

}  // namespace powermeter
