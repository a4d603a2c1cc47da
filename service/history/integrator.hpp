#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "analysis/energy/figures.hpp"
#include "analysis/energy/rule.hpp"
#include "drivers/core/input.hpp"
#include "service/layout.hpp"

namespace powermeter::service {

/// The energy rule, row by row, for a meter whose period is known beforehand.
class Integrator {
 public:
  /// `previous` is the time of the row before the first, or long before it, and `before` its layout, if that is known.
  Integrator(LayoutPtr layout, Time previous, const Layout* before);

  [[nodiscard]] const LayoutPtr& layout() const { return layout_; }

  [[nodiscard]] Time begin_of(Time previous, Time time) const { return stands_from(previous, time, layout_->period); }

  /// Calls `bill(line, from, watts)` for each line that has a value, which stands from then to the row's time.
  template <typename Bill>
  void add(const Batch& batch, std::size_t row, Bill bill) {
    const Time time = batch.times[row];
    for (std::size_t line = 0; line < previous_.size(); ++line) {
      const double watts = batch.value(row, layout_->watts[line]);
      if (std::isfinite(watts)) bill(line, begin_of(std::exchange(previous_[line], time), time), watts);
    }
  }

  /// After the row at `last`: no later value can stand for the time up to this.
  [[nodiscard]] Time settled(Time last) const {
    return std::max(*std::min_element(previous_.begin(), previous_.end()), last - layout_->reach());
  }

 private:
  LayoutPtr layout_;
  std::vector<Time> previous_;
};

struct LineSum {
  double joules = 0;
  double seconds = 0;  ///< That values stand for.
  double least_watts = std::numeric_limits<double>::infinity();
  double most_watts = -std::numeric_limits<double>::infinity();

  void add(double watts, double length_seconds) { merge({watts * length_seconds, length_seconds, watts, watts}); }

  void merge(const LineSum& other) {
    joules += other.joules;
    seconds += other.seconds;
    least_watts = std::min(least_watts, other.least_watts);
    most_watts = std::max(most_watts, other.most_watts);
  }

  /// NaN if there is no value.
  [[nodiscard]] double mean_watts() const { return seconds > 0 ? joules / seconds : std::nan(""); }
};

/// What consecutive rows add up to. It holds the rows after `span.from`, up to `span.to`.
struct Block {
  Span span{};
  std::uint64_t rows = 0;
  std::vector<LineSum> lines{};
  LineSum whole_rows{};  ///< Of the sums of rows that lack no value.

  /// With one that follows it, and has the same lines.
  void merge(const Block& next);
};

/// Adds rows up, as far as their values reach into a window.
class BlockBuilder {
 public:
  BlockBuilder(LayoutPtr layout, Time previous, const Layout* before, Span window = {Time::min(), Time::max()});

  void add(const Batch& batch, std::size_t row);
  /// For a row that only shows where the next values begin.
  void skip(const Batch& batch, std::size_t row);

  [[nodiscard]] bool is_hole_before(Time time) const { return integrator_.begin_of(last_row_, time) != last_row_; }
  [[nodiscard]] bool has_passed_window() const { return integrator_.settled(last_row_) >= window_.to; }
  [[nodiscard]] const LayoutPtr& layout() const { return integrator_.layout(); }

  [[nodiscard]] bool is_empty() const { return is_empty_; }
  [[nodiscard]] const Block& block() const { return block_; }
  void begin_next_block();

 private:
  Integrator integrator_;
  Span window_;
  Time last_row_;
  Block block_;
  bool is_empty_ = true;
};

}  // namespace powermeter::service
