#pragma once

#include "analysis/energy/energy_rule.hpp"
#include "analysis/energy/interval_sums.hpp"
#include "analysis/energy/sums.hpp"
#include "drivers/stream/rows.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter {

/// Throws `InputError` unless means can be taken over it.
Micros checked_interval(const Schema& schema, Micros interval);

/// Thins a stream to one mean for each interval, and keeps what gives the same joules and coverage from the means.
/// Its batches are laid out as `CsvOptions::means` says.
class Averager {
 public:
  /// With `uses_counts`, the means are of counts rather than values. `window` is for stored rows, of which the means
  /// cover only that.
  Averager(const Schema& schema, Micros interval, bool uses_counts, std::optional<Span> window = {},
           IntervalSums::Edges edges = IntervalSums::Edges::from_start);

  /// The means that these rows complete. Valid until the next call.
  Batch add(const Batch& batch);

  /// The same for stored rows, as `EnergyRule::add` takes them. `places` has each of the schema's columns.
  Batch add(const Batch& batch, std::span<const std::size_t> places, const StatedColumns* stated);

  /// For a display: the same for the rows that the energy rule would still hold.
  Batch hurry();

  /// The means of what is left, the last over a shorter interval, unless that lies beyond `duration`.
  Batch finish(std::optional<Micros> duration = {});

 private:
  Batch add(const Slices& slices);
  void keep(const MeterSums& sums);

  std::vector<std::size_t> order_;        // The columns, those of watts first.
  std::vector<std::size_t> watts_lines_;  // Their places in that order, by column.
  bool uses_counts_;
  Span window_;
  EnergyRule rule_;
  IntervalSums sums_;
  std::optional<Time> began_;
  Cells<double> counts_;
  Rows means_;
};

}  // namespace powermeter
