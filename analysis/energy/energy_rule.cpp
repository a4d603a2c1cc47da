#include "analysis/energy/energy_rule.hpp"

#include <cmath>
#include <utility>

#include "analysis/energy/stated_rows.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter {
namespace {

// In a log, rows that slow down can bridge empty cells from long before. This bounds how many wait for that.
constexpr std::size_t most_held_slices = 4096;

/// An interval of over 1.75 periods lacks a row.
constexpr bool lacks_a_row(Micros interval, Micros period) {
  return lacks_readings(interval.count(), period.count());
}

}  // namespace

EnergyRule::EnergyRule(const Options& options)
    : options_(options),
      last_values_(options.lines),
      was_column_(options.lines, true),
      slice_watts_(options.lines, std::nan("")),
      covers_(options.lines),
      held_(options.lines, options.summed_lines),
      given_(held_) {}

const Slices& EnergyRule::add(const Batch& batch, std::span<const std::size_t> columns, const StatedColumns* stated) {
  if (stated != nullptr && batch.rows() > 0) return add_stated(batch, columns, *stated);
  const std::size_t known = waiting_watts_.size();
  times_.insert(times_.end(), batch.times.begin(), batch.times.end());
  waiting_watts_.resize(known + batch.rows() * columns.size());
  waiting_clipped_.resize(waiting_watts_.size());
  double* watts = waiting_watts_.data() + known;
  const auto is_not_next = [](std::size_t a, std::size_t b) { return a + 1 != b; };
  const bool takes_all = !columns.empty() && columns.size() == batch.columns && columns.front() == 0 &&
                         std::adjacent_find(columns.begin(), columns.end(), is_not_next) == columns.end();
  if (takes_all) std::copy(batch.values.begin(), batch.values.end(), watts);
  for (std::size_t row = 0; row < batch.rows() && !takes_all; ++row) {
    for (const std::size_t column : columns)
      *watts++ = column == no_column ? no_column_value : batch.value(row, column);
  }
  std::uint8_t* clipped = waiting_clipped_.data() + known;
  for (std::size_t row = 0; row < batch.rows() && options_.max_count > 0 && !batch.counts.empty(); ++row) {
    for (const std::size_t column : columns)
      *clipped++ = column != no_column && is_clipped(batch, row, column, options_.max_count) ? 1 : 0;
  }
  cut_waiting_rows(false);
  return give(held_.count_until(end_of_certainty()));
}

const Slices& EnergyRule::flush() {
  if (times_.size() > 1 || options_.lone_row_period > Micros(0)) cut_waiting_rows(true);
  return give(held_.size());
}

const Slices& EnergyRule::add_stated(const Batch& batch, std::span<const std::size_t> columns,
                                     const StatedColumns& stated) {
  if (times_.size() > 1 || options_.lone_row_period > Micros(0)) cut_waiting_rows(true);
  add_stated_rows(batch, stated, columns, held_.size() > 0 ? held_.span().to : settled_, was_column_, held_);

  // Plain rows may follow, as if the last of these had been one.
  const Slice last = held_[held_.size() - 1];
  times_ = {last.span.to};
  cut_rows_ = 1;
  waiting_watts_.clear();
  waiting_clipped_.clear();
  last_row_ = last.span.to;
  was_last_row_whole_ = false;
  for (std::size_t line = 0; line < options_.lines; ++line)
    last_values_[line] = last.cover(line).is_own ? last_row_ : std::nullopt;
  return give(held_.size());
}

void EnergyRule::cut_waiting_rows(bool is_end) {
  const std::size_t lines = options_.lines;
  std::size_t cell = 0;
  for (; cut_rows_ < times_.size(); ++cut_rows_, cell += lines) {
    const std::span<const double> watts(&waiting_watts_[cell], lines);
    const std::uint8_t* const clipped = &waiting_clipped_[cell];
    const Time time = times_[cut_rows_];
    unsigned faults = 0;
    for (std::size_t line = 0; line < lines; ++line) faults |= clipped[line] | (std::isnan(watts[line]) ? 1U : 0U);
    bool resumes_a_line = false;
    for (std::size_t line = 0; line < lines && !was_last_row_whole_; ++line)
      resumes_a_line = resumes_a_line || (!std::isnan(watts[line]) && last_values_[line] != last_row_);

    if (!last_row_ || resumes_a_line || !keeps_pace(cut_rows_)) {
      if (!is_end && cut_rows_ + period_neighbours >= times_.size()) break;
      cut_row(watts, clipped, time, period_at(cut_rows_));
    } else if (faults != 0 || !was_last_row_whole_) {
      cut_row(watts, clipped, time, std::nullopt);
    } else {
      held_.add({{*last_row_, time}, watts});
    }
    last_row_ = time;
  }
  const auto drop = [](auto& cells, std::size_t count) {
    cells.erase(cells.begin(), cells.begin() + static_cast<std::ptrdiff_t>(count));
  };
  drop(waiting_watts_, cell);
  drop(waiting_clipped_, cell);
  const std::size_t forgotten = cut_rows_ - std::min(cut_rows_, period_neighbours + 1);
  drop(times_, forgotten);
  cut_rows_ -= forgotten;
}

/// Whether the row's interval lacks no row whatever follows: five of the nine intervals put a floor under their median.
bool EnergyRule::keeps_pace(std::size_t row) const {
  const Micros interval = times_[row] - times_[row - 1];
  const std::size_t last = std::min(row + period_neighbours, times_.size() - 1);
  std::size_t long_enough = 0;
  for (std::size_t other = std::max(row, period_neighbours + 1) - period_neighbours; other <= last; ++other) {
    if (!lacks_a_row(interval, times_[other] - times_[other - 1]) && ++long_enough > period_neighbours) return true;
  }
  return false;
}

/// The median of the nine intervals centred on the row's own. Near an end there are fewer, and of two middle ones the
/// shorter is taken.
Micros EnergyRule::period_at(std::size_t row) const {
  std::array<Micros, 2 * period_neighbours + 1> intervals{};
  std::size_t count = 0;
  const std::size_t last = std::min(row + period_neighbours, times_.size() - 1);
  for (std::size_t other = std::max(row, period_neighbours + 1) - period_neighbours; other <= last; ++other)
    intervals[count++] = times_[other] - times_[other - 1];
  if (count == 0) return options_.lone_row_period;
  Micros* const median = intervals.data() + (count - 1) / 2;
  std::nth_element(intervals.data(), median, intervals.data() + count);
  return *median;
}

/// With no `period`, the row is known to keep pace, and to follow a value in each line in which it has one.
void EnergyRule::cut_row(std::span<const double> watts, const std::uint8_t* clipped, Time time,
                         std::optional<Micros> period) {
  if (was_last_row_whole_) std::fill(last_values_.begin(), last_values_.end(), last_row_);
  const Time period_began = time - period.value_or(Micros(0));
  Time from = last_row_.value_or(period_began);
  const bool follows_gap = period && lacks_a_row(time - from, *period);
  if (follows_gap) {
    add_empty_slice({from, period_began}, watts, time - from > longest_bridge(*period));
    from = period_began;
  }

  for (std::size_t line = 0; line < watts.size(); ++line) {
    const bool goes_on =
        !std::isnan(watts[line]) && (!period || (!follows_gap && last_row_ && last_values_[line] == last_row_));
    covers_[line] = goes_on ? fully_measured : Cover{.is_column = !is_of_no_column(watts[line])};
    covers_[line].is_clipped = clipped[line] != 0 || is_overrange(watts[line]);
    slice_watts_[line] = goes_on ? watts[line] : std::nan("");
  }
  held_.add({{from, time}, slice_watts_, covers_});

  was_last_row_whole_ = true;
  for (std::size_t line = 0; line < watts.size(); ++line) {
    was_column_[line] = covers_[line].is_column;
    was_last_row_whole_ = was_last_row_whole_ && !std::isnan(watts[line]);
    if (std::isnan(watts[line])) continue;
    const std::optional<Time> previous = std::exchange(last_values_[line], time);
    if (covers_[line].is_own) continue;
    const Time measured_from = std::max(period_began, previous.value_or(period_began));
    if (previous && time - *previous <= longest_bridge(time - period_began))
      held_.fill(line, {*previous, measured_from}, watts[line], {.estimated = 1});
    held_.fill(line, {measured_from, time}, watts[line], fully_measured);
  }
}

/// A line is a column in it only if it is one on both sides.
void EnergyRule::add_empty_slice(const Span& span, std::span<const double> next_watts, bool is_hole) {
  for (std::size_t line = 0; line < next_watts.size(); ++line) {
    covers_[line] = {.is_column = was_column_[line] && !is_of_no_column(next_watts[line])};
    slice_watts_[line] = std::nan("");
  }
  held_.add({span, slice_watts_, covers_, 0, is_hole});
}

/// No later value can stand for the time up to this.
Time EnergyRule::end_of_certainty() const {
  if (was_last_row_whole_ || !last_row_) return Time::max();
  const Micros period = period_at(cut_rows_ - 1);

  Time end = *last_row_;
  for (const std::optional<Time>& value : last_values_) {
    const bool may_be_bridged =
        value &&
        (*last_row_ - *value <= longest_bridge(period) ||
         (!options_.is_live && *value >= settled_ && held_.size() - held_.count_until(*value) < most_held_slices));
    // The value after a hole still stands for one period, which can be longer than its row's interval.
    end = std::min(end, may_be_bridged ? *value : *last_row_ - period);
  }
  return end;
}

const Slices& EnergyRule::give(std::size_t count) {
  held_.move_first(count, given_);
  if (count > 0) settled_ = given_.span().to;
  return given_;
}

}  // namespace powermeter
