#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <powermeter/codec/overrange.hpp>
#include <powermeter/samples.hpp>

namespace powermeter {

using EventSink = std::function<void(const Event&)>;

inline bool is_earlier(const Event& a, const Event& b) {
  return a.time < b.time;
}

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

  void append(const Batch& batch) {
    times.insert(times.end(), batch.times.begin(), batch.times.end());
    counts.insert(counts.end(), batch.counts.begin(), batch.counts.end());
    values.insert(values.end(), batch.values.begin(), batch.values.end());
  }

  [[nodiscard]] Batch view(std::size_t columns) const { return {columns, times, counts, values}; }
};

/// Whether a reading was beyond its sensor's range. `max_count` is the converter's full scale, where there are counts.
inline bool is_clipped(const Batch& batch, std::size_t row, std::size_t column, int max_count) {
  if (batch.counts.empty()) return is_overrange(batch.value(row, column));
  const int count = batch.counts[row * batch.columns + column];
  return count == 0 || count == max_count;
}

/// An empty cell equals another.
inline bool are_same_values(std::span<const double> a, std::span<const double> b) {
  const auto is_same = [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), is_same);
}

/// How many are no later than `time`.
inline std::size_t rows_until(const Batch& batch, Time time) {
  return static_cast<std::size_t>(std::upper_bound(batch.times.begin(), batch.times.end(), time) - batch.times.begin());
}

inline Batch first_rows(const Batch& batch, std::size_t rows) {
  const auto first = [&](auto cells) { return cells.first(std::min(cells.size(), rows * batch.columns)); };
  return {batch.columns, batch.times.first(rows), first(batch.counts), first(batch.values)};
}

inline Batch after_rows(const Batch& batch, std::size_t rows) {
  const auto after = [&](auto cells) { return cells.subspan(std::min(cells.size(), rows * batch.columns)); };
  return {batch.columns, batch.times.subspan(rows), after(batch.counts), after(batch.values)};
}

}  // namespace powermeter
