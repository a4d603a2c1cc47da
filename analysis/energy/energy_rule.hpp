#pragma once

// The energy rule: which time each value stands for. docs/energy.md explains it with a picture.

#include <algorithm>

#include <powermeter/codec/energy.hpp>

#include "analysis/energy/slices.hpp"
#include "drivers/base/time_span.hpp"
#include "drivers/stream/rows.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter {

/// How many row intervals on each side of a row's own decide its period.
inline constexpr std::size_t period_neighbours = 4;

/// The longest interval that is no hole.
constexpr Micros longest_bridge(Micros period) {
  return Micros(longest_bridge_micros(period.count()));
}

/// Cuts one meter's rows into slices, in one pass.
///
/// A row that keeps the pace of those before it is given at once. Any other waits for the four rows that follow it,
/// and an empty cell waits for the value that may bridge it.
class EnergyRule {
 public:
  struct Options {
    std::size_t lines = 0;
    std::size_t summed_lines = lines;
    int max_count = 0;         ///< Counts of 0 and of this are clipped.
    Micros lone_row_period{};  ///< For a single row, which shows none. With 0 it stands for nothing.
    bool is_live = false;      ///< The rate does not change, so empty cells need not wait for that.
  };

  explicit EnergyRule(const Options& options);

  /// `columns` has each line's place in the batch, or `no_column`. Returns the slices that no later row can change,
  /// which last until the next call.
  /// With `stated`, the rows say what time they stand for, as means do. Such a row that cannot be right throws
  /// `InputError`.
  const Slices& add(const Batch& batch, std::span<const std::size_t> columns, const StatedColumns* stated = nullptr);

  /// The rest, as if no more rows came. They still may.
  const Slices& flush();

  /// The end of the slices that have been given.
  [[nodiscard]] Time settled() const { return settled_; }

 private:
  const Slices& add_stated(const Batch& batch, std::span<const std::size_t> columns, const StatedColumns& stated);
  void cut_waiting_rows(bool is_end);
  [[nodiscard]] bool keeps_pace(std::size_t row) const;
  [[nodiscard]] Micros period_at(std::size_t row) const;
  void cut_row(std::span<const double> watts, const std::uint8_t* clipped, Time time, std::optional<Micros> period);
  void add_empty_slice(const Span& span, std::span<const double> next_watts, bool is_hole);
  [[nodiscard]] Time end_of_certainty() const;
  const Slices& give(std::size_t count);

  Options options_;
  std::vector<Time> times_;  // Of the last few rows that were cut, and of those that wait.
  std::size_t cut_rows_ = 0;
  Cells<double> waiting_watts_;
  std::vector<std::uint8_t> waiting_clipped_;
  std::optional<Time> last_row_;
  std::vector<std::optional<Time>> last_values_;
  bool was_last_row_whole_ = false;  // Then `last_values_` all equal `last_row_`, and are not kept up.
  std::vector<bool> was_column_;
  std::vector<double> slice_watts_;
  std::vector<Cover> covers_;
  Slices held_;
  Slices given_;
  Time settled_ = Time::min();
};

}  // namespace powermeter
