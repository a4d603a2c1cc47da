#include "analysis/logs/slices.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "analysis/energy/rule.hpp"

namespace powermeter {

std::chrono::microseconds SliceReader::period_of(const LogSet::Meter& meter) {
  return meter.period.value_or(
      std::chrono::microseconds(std::max<std::int64_t>(std::llround(meter.source->rough_period_seconds() * 1e6), 1)));
}

SliceReader::SliceReader(LogSet& logs, LogSet::Meter& meter, bool keeps_rows_whole)
    : logs_(&logs),
      meter_(&meter),
      period_(period_of(meter)),
      last_row_(meter.source->first_row() - 2 * reach_of(period_)),
      previous_(meter.columns.size(), last_row_),
      keeps_rows_whole_(keeps_rows_whole) {}

void SliceReader::conclude() {
  if (meter_->period || meter_->source->stated_period() || intervals_.count() == 0) return;
  const std::chrono::microseconds median(std::llround(intervals_.percentile(50) * 1000));
  // Only the first value and those after holes stand for a period, and jitter is not worth a second pass.
  const bool has_long_intervals = intervals_.percentile(100) > 1000;
  if (has_long_intervals && std::chrono::abs(median - period_) > period_ / 100) meter_->period = median;
}

bool SliceReader::refill() {
  spans_.erase(spans_.begin(), spans_.begin() + static_cast<std::ptrdiff_t>(next_));
  watts_.erase(watts_.begin(), watts_.begin() + static_cast<std::ptrdiff_t>(next_ * lines()));
  next_ = settled_ = 0;
  while (settled_ == 0 && !has_ended_) {
    const std::optional<Batch> batch = meter_->source->read();
    has_ended_ = !batch;
    for (std::size_t row = 0; batch && row < batch->rows(); ++row) add_row(*batch, row);
    if (has_ended_ && rows_ < 2) meter_->refuse_single_row();
    if (has_ended_) logs_->check_row_count(*meter_, rows_);
    logs_->show_progress();
    const Time settled = std::max(*std::min_element(previous_.begin(), previous_.end()), last_row_ - reach_of(period_));
    const auto is_settled = [&](const Span& span) { return has_ended_ || span.to <= settled; };
    settled_ =
        static_cast<std::size_t>(std::partition_point(spans_.begin(), spans_.end(), is_settled) - spans_.begin());
  }
  return settled_ > 0;
}

void SliceReader::add_row(const Batch& batch, std::size_t row) {
  const Time time = batch.times[row];
  spans_.push_back({stands_from(last_row_, time, period_), time});
  for (const std::size_t column : meter_->columns) watts_.push_back(batch.value(row, column));
  for (std::size_t line = 0; line < lines(); ++line) {
    if (std::isnan(watts_[watts_.size() - lines() + line])) continue;
    if (previous_[line] != last_row_) resume(line);
    previous_[line] = time;
  }
  if (rows_++ > 0) intervals_.add(static_cast<double>((time - last_row_).count()) / 1000);
  intervals_.coarsen_past(16384);
  last_row_ = time;
}

/// The line has a value in the last slice, and had none in the one before.
void SliceReader::resume(std::size_t line) {
  const double watts = std::exchange(watts_[watts_.size() - lines() + line], std::nan(""));
  Time from = stands_from(previous_[line], spans_.back().to, period_);
  if (keeps_rows_whole_ && from != previous_[line]) from = std::max(from, last_row_);
  const auto is_before = [&](const Span& span) { return span.to <= from; };
  auto first = static_cast<std::size_t>(std::partition_point(spans_.begin(), spans_.end(), is_before) - spans_.begin());
  if (spans_[first].from < from) {
    const auto values = watts_.begin() + static_cast<std::ptrdiff_t>(first * lines());
    const std::vector<double> copy(values, values + static_cast<std::ptrdiff_t>(lines()));
    watts_.insert(values, copy.begin(), copy.end());
    const Span before{std::exchange(spans_[first].from, from), from};
    spans_.insert(spans_.begin() + static_cast<std::ptrdiff_t>(first++), before);
  }
  for (; first < spans_.size(); ++first) watts_[first * lines() + line] = watts;
}

}  // namespace powermeter
