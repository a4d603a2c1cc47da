#pragma once

#include <optional>
#include <vector>

#include "drivers/core/rows.hpp"

namespace powermeter {

/// Thins a stream to one mean for each interval, so that the energy rule gives the same joules from the means.
///
/// Intervals are laid end to end from where the first value's own period begins, and again after each hole, since
/// the first row of a log always stands for a whole interval. A value across an edge is shared in proportion.
class Averager {
 public:
  /// With `use_counts`, the means are of counts rather than watts.
  Averager(std::size_t columns, std::chrono::microseconds interval, bool use_counts);

  /// Spares the wait for the first few rows, from which it is otherwise learnt.
  void assume_period(std::chrono::microseconds period) { period_ = period; }

  /// The means that these rows complete, as `values`. Valid until the next call.
  Batch add(const Batch& batch);

  /// The means of what is left, the last over a shorter interval, unless that lies beyond `duration`.
  Batch finish(std::optional<std::chrono::microseconds> duration = {});

 private:
  struct Column {
    double integral = 0;
    double covered_micros = 0;
    Time previous{};  ///< The end of what has been added.
  };

  void learn_period();
  void add_row(Time time, const double* values);
  void integrate(Time until, const double* values);
  void begin_at(Time time);
  void emit(Time time);

  std::chrono::microseconds interval_;
  bool use_counts_;
  std::vector<Column> columns_;
  Rows first_rows_;  // Held until they show the period.
  std::optional<std::chrono::microseconds> period_;
  std::optional<Time> last_row_;
  Time began_{};
  Time interval_began_{};
  std::vector<double> row_;
  Rows means_;
};

}  // namespace powermeter
