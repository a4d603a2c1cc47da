#include "analysis/energy/slices.hpp"

#include <algorithm>
#include <numeric>

namespace powermeter {

Cover Slice::total_cover() const {
  if (covers.empty()) return fully_measured;
  Cover total{.is_own = true};
  for (const Cover& cover : covers.first(summed_lines)) {
    total.measured += cover.measured;
    total.estimated += cover.estimated;
    total.is_own = total.is_own && (cover.is_own || !cover.is_column);
  }
  total.is_own = total.is_own && total.counted() > 0;
  total.measured = std::min(total.measured, 1.0);
  total.estimated = std::min(total.estimated, 1 - total.measured);
  return total;
}

double Slice::total_watts() const {
  if (covers.empty()) return std::accumulate(watts.data(), watts.data() + summed_lines, 0.0);
  double sum = 0;
  double shares = 0;
  for (std::size_t line = 0; line < summed_lines; ++line) {
    if (covers[line].counted() > 0) sum += watts[line] * covers[line].counted();
    shares += covers[line].counted();
  }
  return shares > 0 ? sum / std::min(shares, 1.0) : std::nan("");
}

std::size_t Slices::count_until(Time time) const {
  const auto is_over = [&](const Head& head) { return head.span.to <= time; };
  return static_cast<std::size_t>(std::partition_point(heads_.begin(), heads_.end(), is_over) - heads_.begin());
}

void Slices::add(const Slice& slice) {
  heads_.push_back(
      {slice.span, watts_.size(), slice.covers.empty() ? plain : covers_.size(), slice.rows, slice.is_hole});
  watts_.resize(watts_.size() + lines_);
  std::copy_n(slice.watts.data(), lines_, &watts_[heads_.back().watts_at]);
  if (!slice.covers.empty()) covers_.insert(covers_.end(), slice.covers.begin(), slice.covers.end());
}

void Slices::clear() {
  heads_.clear();
  watts_.clear();
  covers_.clear();
}

void Slices::fill(std::size_t line, const Span& span, double watts, const Cover& cover) {
  if (span.is_empty()) return;
  cut_at(span.from);
  cut_at(span.to);
  for (std::size_t index = count_until(span.from); index < size() && heads_[index].span.from < span.to; ++index) {
    Head& head = heads_[index];
    const bool is_last = head.span.to == span.to;
    watts_[head.watts_at + line] = watts;
    Cover& filled = covers_[head.covers_at + line];
    filled = {cover.measured, cover.estimated, cover.is_own && is_last, filled.is_clipped};
    head.is_hole = false;
  }
}

/// The row stays with the later part.
void Slices::cut_at(Time time) {
  const std::size_t index = count_until(time);
  if (index == size() || heads_[index].span.from >= time) return;
  Head& later = heads_[index];
  const Head earlier{{later.span.from, time}, watts_.size(), covers_.size(), 0, later.is_hole};
  later.span.from = time;
  for (std::size_t line = 0; line < lines_; ++line) {
    const double watts = watts_[later.watts_at + line];
    const Cover cover = covers_[later.covers_at + line];
    watts_.push_back(watts);
    covers_.push_back({.measured = cover.measured, .estimated = cover.estimated, .is_column = cover.is_column});
  }
  heads_.insert(heads_.begin() + static_cast<std::ptrdiff_t>(index), earlier);
}

void Slices::move_first(std::size_t count, Slices& out) {
  out.clear();
  if (count == 0) return;
  std::swap(*this, out);
  for (std::size_t index = count; index < out.size(); ++index) add(out[index]);
  out.heads_.resize(count);
}

}  // namespace powermeter
