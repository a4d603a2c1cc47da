#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include <powermeter/samples.hpp>

namespace powermeter {

/// Keeps `resize` from clearing memory that is about to be written.
template <typename T>
struct UnfilledAllocator : std::allocator<T> {
  template <typename U>
  void construct(U* /*place*/) noexcept {}

  template <typename U, typename Value>
  void construct(U* place, Value&& value) {
    std::construct_at(place, std::forward<Value>(value));
  }
};

template <typename T>
using Cells = std::vector<T, UnfilledAllocator<T>>;

/// The storage behind a `Batch`. It is swapped from stage to stage and reused, so a steady stream allocates nothing.
struct Rows {
  Cells<Time> times;
  Cells<std::uint16_t> counts;
  Cells<double> values;

  [[nodiscard]] std::size_t size() const { return times.size(); }

  void clear() {
    times.clear();
    counts.clear();
    values.clear();
  }

  [[nodiscard]] Batch view(std::size_t columns) const { return {columns, times, counts, values}; }
};

inline Batch first_rows(const Batch& batch, std::size_t rows) {
  const auto first = [&](auto cells) { return cells.first(std::min(cells.size(), rows * batch.columns)); };
  return {batch.columns, batch.times.first(rows), first(batch.counts), first(batch.values)};
}

inline Batch after_rows(const Batch& batch, std::size_t rows) {
  const auto after = [&](auto cells) { return cells.subspan(std::min(cells.size(), rows * batch.columns)); };
  return {batch.columns, batch.times.subspan(rows), after(batch.counts), after(batch.values)};
}

}  // namespace powermeter
