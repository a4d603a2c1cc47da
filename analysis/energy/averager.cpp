#include "analysis/energy/averager.hpp"

#include <cmath>
#include <numeric>

#include <fmt/core.h>
#include <powermeter/error.hpp>

namespace powermeter {
namespace {

std::vector<std::size_t> watts_first(const Schema& schema) {
  std::vector<std::size_t> order(schema.width());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(),
                        [&](std::size_t column) { return schema.columns[column].quantity == Quantity::watts; });
  std::stable_partition(order.begin(), order.end(), [summed = summed_columns(schema.columns)](std::size_t column) {
    return std::ranges::binary_search(summed, column);
  });
  return order;
}

}  // namespace

Micros checked_interval(const Schema& schema, Micros interval) {
  if (interval < std::chrono::milliseconds(1)) throw InputError("--every must be at least 1ms");
  if (seconds_between({}, Time(interval)) < 0.999 * schema.period_seconds)
    throw InputError(fmt::format("--every is shorter than the {:.6g} s between frames", schema.period_seconds));
  return interval;
}

Averager::Averager(const Schema& schema, Micros interval, bool uses_counts, std::optional<Span> window,
                   IntervalSums::Edges edges)
    : order_(watts_first(schema)),
      watts_lines_(schema.columns.front().quantity == Quantity::watts ? schema.lines().size() : 0),
      uses_counts_(uses_counts),
      window_(window.value_or(all_time)),
      rule_({.lines = order_.size(),
             .summed_lines = summed_columns(schema.columns).size(),
             .lone_row_period = schema.period(),
             .is_live = !window}),
      sums_(order_.size(), interval, edges) {
  std::iota(watts_lines_.begin(), watts_lines_.end(), 0);
  std::ranges::sort(watts_lines_, {}, [&](std::size_t line) { return order_[line]; });
}

Batch Averager::add(const Batch& batch) {
  if (!uses_counts_) return add(rule_.add(batch, order_));
  counts_.assign(batch.counts.begin(), batch.counts.end());
  return add(rule_.add({batch.columns, batch.times, {}, counts_}, order_));
}

Batch Averager::add(const Batch& batch, std::span<const std::size_t> places, const StatedColumns* stated) {
  std::vector<std::size_t> columns = order_;
  for (std::size_t& column : columns) column = places[column];
  return add(rule_.add(batch, columns, stated));
}

Batch Averager::hurry() {
  return add(rule_.flush());
}

Batch Averager::finish(std::optional<Micros> duration) {
  const std::size_t width = hurry().columns;
  sums_.flush([&](const MeterSums& sums) {
    if (!duration || sums.span.from < began_.value_or(Time{}) + *duration) keep(sums);
  });
  return means_.view(width);
}

Batch Averager::add(const Slices& slices) {
  means_.clear();
  if (!began_ && slices.size() > 0) began_ = slices.span().from;
  const IntervalSums::Emit emit = [this](const MeterSums& sums) { keep(sums); };
  slices.for_each(window_, [&](const Slice& slice) { sums_.add(slice, window_, emit); });
  return means_.view(order_.size() + 2 + 2 * watts_lines_.size());
}

void Averager::keep(const MeterSums& sums) {
  if (sums.is_hole) return;
  means_.times.push_back(sums.span.to);
  const std::size_t first = means_.values.size();
  means_.values.resize(first + order_.size());
  for (std::size_t line = 0; line < order_.size(); ++line)
    means_.values[first + order_[line]] = sums.lines[line].mean_watts();

  const double micros = sums.total.counted() > 0 ? sums.total.counted() : sums.micros;
  means_.values.insert(means_.values.end(), {sums.total.mean_watts(), micros / 1e6});
  for (const std::size_t place : watts_lines_) {
    const LineSum& line = sums.lines[place];
    const double whole = line.absent == sums.micros ? std::nan("") : micros;
    means_.values.insert(means_.values.end(), {line.measured / whole, line.estimated / whole});
  }
}

}  // namespace powermeter
