#include "analysis/energy/interval_sums.hpp"

#include <algorithm>

namespace powermeter {

void IntervalSums::add(const Slice& slice, const Span& window, const Emit& emit) {
  Span rest = overlap_of(slice.span, window);
  if (rest.is_empty()) return;
  if (slice.is_hole && edges_ == Edges::on_multiples) {
    if (rest.to >= end_) flush(emit);
  } else if (slice.is_hole) {
    flush(emit);
    open_.add(slice, rest);
    flush(emit);
  } else {
    if (edges_ != Edges::on_multiples && open_.has_other_columns_than(slice)) flush(emit);
    for (; !rest.is_empty(); rest.from = edges_ == Edges::on_rows ? rest.to : end_) {
      if (open_.micros == 0)
        end_ = edges_ == Edges::on_multiples ? next_multiple(rest.from, length_) : rest.from + length_;
      open_.add(slice, {rest.from, edges_ == Edges::on_rows ? rest.to : std::min(rest.to, end_)});
      if (rest.to >= end_ && (edges_ != Edges::on_rows || slice.rows > 0)) flush(emit);
    }
  }
}

void IntervalSums::flush(const Emit& emit) {
  if (open_.micros == 0) return;
  emit(open_);
  static_cast<TotalSums&>(open_) = {};
  std::fill(open_.lines.begin(), open_.lines.end(), LineSum{});
}

void join_into_outline(const Span& window, std::size_t points, const IntervalSums::Emit& visit,
                       const std::function<void(Micros, const IntervalSums::Emit&)>& walk) {
  const Micros grain = window.length() / static_cast<std::int64_t>(points);
  MeterSums piece;
  std::size_t pieces = 0;
  walk(grain, [&](const MeterSums& sums) {
    if (sums.is_hole) return;
    // Past twice the points, holes are so many that they are shown only by what the pieces lack.
    const bool may_join = piece.span.to == sums.span.from || pieces > 2 * points;
    if (pieces > 0 && piece.span.length() < grain && may_join) return piece.merge(sums);
    if (pieces++ > 0) visit(piece);
    piece = sums;
  });
  if (pieces > 0) visit(piece);
}

}  // namespace powermeter
