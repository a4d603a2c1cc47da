#include "analysis/energy/sums.hpp"

#include <algorithm>

namespace powermeter {
namespace {

[[gnu::always_inline]] inline void add_value(LineSum& sum, double watts, double micros, const Cover& cover,
                                             std::uint64_t rows) {
  sum.add(watts, micros, cover);
  // A NaN fails both comparisons.
  sum.least_watts = watts < sum.least_watts ? watts : sum.least_watts;
  sum.most_watts = watts > sum.most_watts ? watts : sum.most_watts;
  if (cover.is_own) sum.samples += rows;
  if (cover.is_clipped) sum.clipped += rows;
}

}  // namespace

void LineSum::merge(const LineSum& other) {
  *this += other;
  least_watts = std::min(least_watts, other.least_watts);
  most_watts = std::max(most_watts, other.most_watts);
  samples += other.samples;
  missing += other.missing;
  clipped += other.clipped;
}

void MeterSums::add(const Slice& slice, const Span& window) {
  const Span part = overlap_of(slice.span, window);
  if (part.is_empty()) return;
  const auto length = static_cast<double>(part.length().count());
  const std::uint64_t touched_rows = rows_in(slice, part);
  const std::uint64_t ended_rows = part.to == slice.span.to || touched_rows == 0 ? touched_rows : touched_rows - 1;
  span = {micros > 0 ? span.from : part.from, part.to};
  micros += length;
  rows += ended_rows;
  is_hole = is_hole && slice.is_hole;
  summed_lines = slice.summed_lines;
  add_value(total, slice.total_watts(), length, slice.total_cover(), touched_rows);
  LineSum* sum = lines.data();
  if (slice.covers.empty()) {
    for (const double watts : slice.watts) add_value(*sum++, watts, length, fully_measured, touched_rows);
    return;
  }
  for (std::size_t line = 0; line < lines.size(); ++line) {
    const Cover& cover = slice.covers[line];
    add_value(lines[line], slice.watts[line], length, cover, touched_rows);
    if (!cover.is_own && cover.is_column) lines[line].missing += ended_rows;
  }
}

bool MeterSums::has_other_columns_than(const Slice& slice) const {
  for (std::size_t line = 0; line < lines.size() && micros > 0; ++line) {
    if ((lines[line].absent > 0) == slice.cover(line).is_column) return true;
  }
  return false;
}

void MeterSums::merge(const MeterSums& later) {
  span = {micros > 0 ? span.from : later.span.from, later.span.to};
  micros += later.micros;
  rows += later.rows;
  is_hole = is_hole && later.is_hole;
  summed_lines = std::min(summed_lines, later.summed_lines);
  total.merge(later.total);
  for (std::size_t line = 0; line < lines.size(); ++line) lines[line].merge(later.lines[line]);
}

std::uint64_t rows_in(const Slice& slice, const Span& part) {
  if (slice.rows <= 1) return slice.rows;
  return static_cast<std::uint64_t>(std::ceil(
      slice.rows * seconds_between(part.from, part.to) / seconds_between(slice.span.from, slice.span.to) - 1e-6));
}

}  // namespace powermeter
