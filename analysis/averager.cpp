#include "analysis/averager.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "analysis/energy/rule.hpp"

namespace powermeter {
namespace {

constexpr std::size_t rows_to_learn_period = 4;

}  // namespace

Averager::Averager(std::size_t columns, std::chrono::microseconds interval, bool use_counts)
    : interval_(interval), use_counts_(use_counts), columns_(columns), row_(columns) {}

Batch Averager::add(const Batch& batch) {
  means_.clear();
  const std::size_t width = columns_.size();
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    if (use_counts_) std::copy_n(&batch.counts[row * width], width, row_.begin());
    const double* const values = use_counts_ ? row_.data() : &batch.values[row * width];
    if (period_) {
      add_row(batch.times[row], values);
      continue;
    }
    first_rows_.times.push_back(batch.times[row]);
    first_rows_.values.insert(first_rows_.values.end(), values, values + width);
    if (first_rows_.size() == rows_to_learn_period) learn_period();
  }
  return means_.view(width);
}

Batch Averager::finish(std::optional<std::chrono::microseconds> duration) {
  means_.clear();
  if (!period_) learn_period();
  const bool is_over = duration && interval_began_ >= began_ + *duration;
  if (last_row_ && *last_row_ > interval_began_ && !is_over) emit(*last_row_);
  return means_.view(columns_.size());
}

void Averager::learn_period() {
  std::vector<std::chrono::microseconds> intervals;
  for (std::size_t row = 1; row < first_rows_.size(); ++row) {
    intervals.push_back(first_rows_.times[row] - first_rows_.times[row - 1]);
  }
  std::sort(intervals.begin(), intervals.end());
  period_ = intervals.empty() ? interval_ : intervals[(intervals.size() - 1) / 2];
  for (std::size_t row = 0; row < first_rows_.size(); ++row) {
    add_row(first_rows_.times[row], &first_rows_.values[row * columns_.size()]);
  }
}

void Averager::add_row(Time time, const double* values) {
  const std::chrono::microseconds period = period_.value_or(interval_);
  if (!last_row_ || is_hole(time - *last_row_, period)) {
    if (last_row_ && *last_row_ > interval_began_) emit(*last_row_);
    if (!last_row_) began_ = time - period;
    begin_at(time - period);
  }
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    // A line can have a hole of its own, where its values were missing.
    Time& previous = columns_[column].previous;
    if (!std::isnan(values[column]) && is_hole(time - previous, period)) previous = time - period;
  }
  while (time >= interval_began_ + interval_) {
    integrate(interval_began_ + interval_, values);
    emit(interval_began_ + interval_);
  }
  integrate(time, values);
  last_row_ = time;
}

void Averager::integrate(Time until, const double* values) {
  for (Column& column : columns_) {
    const double value = *values++;
    if (std::isnan(value) || until <= column.previous) continue;
    const auto micros = static_cast<double>((until - std::max(column.previous, interval_began_)).count());
    column.integral += value * micros;
    column.covered_micros += micros;
    column.previous = until;
  }
}

void Averager::begin_at(Time time) {
  interval_began_ = time;
  for (Column& column : columns_) column.previous = time;
}

void Averager::emit(Time time) {
  means_.times.push_back(time);
  for (Column& column : columns_) {
    means_.values.push_back(column.covered_micros > 0 ? column.integral / column.covered_micros
                                                      : std::numeric_limits<double>::quiet_NaN());
    column.integral = 0;
    column.covered_micros = 0;
  }
  interval_began_ = time;
}

}  // namespace powermeter
