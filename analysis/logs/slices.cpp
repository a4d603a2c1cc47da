#include "analysis/logs/slices.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "analysis/energy/rule.hpp"

namespace powermeter {

SliceReader::SliceReader(LogSet& logs, LogSet::Meter& meter)
    : logs_(&logs),
      meter_(&meter),
      period_(std::max<std::int64_t>(std::llround(meter.source->rough_period_seconds() * 1e6), 1)),
      last_row_(meter.source->first_row() - 2 * reach_of(period_)),
      previous_(meter.columns.size(), last_row_) {}

bool SliceReader::refill() {
  spans_.erase(spans_.begin(), spans_.begin() + static_cast<std::ptrdiff_t>(next_));
  watts_.erase(watts_.begin(), watts_.begin() + static_cast<std::ptrdiff_t>(next_ * lines()));
  next_ = settled_ = 0;
  while (settled_ == 0 && !has_ended_) {
    const std::optional<Batch> batch = meter_->source->read();
    has_ended_ = !batch;
    for (std::size_t row = 0; batch && row < batch->rows(); ++row) add_row(*batch, row);
    if (has_ended_ && rows_ < 2)
      throw InputError(fmt::format("{} has only one row, and it takes two to tell its period", meter_->source->name()));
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
  last_row_ = time;
  ++rows_;
}

/// The line has a value in the last slice, and had none in the one before.
void SliceReader::resume(std::size_t line) {
  const Span last = spans_.back();
  const double watts = watts_[watts_.size() - lines() + line];
  const Time from = stands_from(previous_[line], last.to, period_);
  if (from > last.from + period_ / 2) {
    // After a hole of its own, it stands for less than the other lines' values.
    const std::vector<double> values(watts_.end() - static_cast<std::ptrdiff_t>(lines()), watts_.end());
    spans_.back().to = from;
    spans_.push_back({from, last.to});
    watts_.insert(watts_.end(), values.begin(), values.end());
  }
  for (std::size_t slice = spans_.size() - 1; slice > 0 && spans_[slice - 1].to > previous_[line]; --slice) {
    if (from == previous_[line] || spans_[slice - 1].to > last_row_)
      watts_[(slice - 1) * lines() + line] = from == previous_[line] ? watts : std::nan("");
    if (from != previous_[line]) break;
  }
}

}  // namespace powermeter
