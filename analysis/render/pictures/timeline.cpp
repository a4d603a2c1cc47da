#include "analysis/render/pictures/timeline.hpp"

#include <algorithm>
#include <cmath>

namespace powermeter {
namespace {

constexpr std::size_t most_buckets = 1024;

}  // namespace

void PlotTrace::Bucket::merge(const Bucket& later) {
  span = {std::min(span.from, later.span.from), std::max(span.to, later.span.to)};
  if (later.low.watts < low.watts) low = later.low;
  if (later.high.watts > high.watts) high = later.high;
  sum += later.sum;
}

PlotTrace::PlotTrace(std::size_t lines, const Span& limits)
    : lines_(lines), limits_(limits), buckets_(most_buckets * (lines + 1)) {}

void PlotTrace::add(const Slices& slices) {
  slices.for_each(limits_, [&](const Slice& slice) {
    const Span shown = overlap_of(slice.span, limits_);
    if (!origin_) origin_ = shown.from;
    const auto micros = static_cast<double>(shown.length().count());
    const auto offset = static_cast<std::uint64_t>((shown.to - *origin_).count());
    while (offset >> width_bits_ >= most_buckets) widen_buckets();
    Bucket* const buckets = &buckets_[(offset >> width_bits_) * (lines_ + 1)];
    for (std::size_t line = 0; line <= lines_; ++line) {
      const double watts = line < lines_ ? slice.watts[line] : slice.total_watts();
      if (!std::isnan(watts))
        buckets[line].merge({shown, {shown.to, watts}, {shown.to, watts}, {watts * micros, micros}});
    }
  });
}

void PlotTrace::widen_buckets() {
  const std::size_t width = lines_ + 1;
  std::vector<Bucket> wider(buckets_.size());
  for (std::size_t at = 0; at < buckets_.size(); ++at) wider[at / width / 2 * width + at % width].merge(buckets_[at]);
  buckets_ = std::move(wider);
  ++width_bits_;
}

std::vector<PlotTrace::Bucket> PlotTrace::buckets(std::size_t line) const {
  std::vector<Bucket> own;
  for (std::size_t at = line; at < buckets_.size(); at += lines_ + 1) {
    if (!buckets_[at].span.is_empty()) own.push_back(buckets_[at]);
  }
  return own;
}

std::vector<std::vector<PlotTrace::Point>> PlotTrace::strokes(std::size_t line) const {
  std::vector<std::vector<Point>> strokes;
  for (const Bucket& bucket : buckets(line)) {
    const auto [first, last] =
        bucket.low.time < bucket.high.time ? std::pair(bucket.low, bucket.high) : std::pair(bucket.high, bucket.low);
    if (strokes.empty() || strokes.back().back().time < bucket.span.from)
      strokes.push_back({{bucket.span.from, first.watts}});
    if (first.time != last.time) strokes.back().push_back(first);
    strokes.back().push_back({bucket.span.to, last.watts});
  }
  return strokes;
}

void Timeline::join_gaps() {
  std::sort(gaps.begin(), gaps.end(), [](const Gap& a, const Gap& b) { return a.span.from < b.span.from; });
  std::vector<Gap> joined;
  for (const Gap& gap : gaps) {
    const Span shown = overlap_of(gap.span, span);
    if (joined.empty() || joined.back().span.to < shown.from) joined.push_back({{shown.from, shown.from}});
    joined.back().span.to = std::max(joined.back().span.to, shown.to);
    joined.back().frames_lost += gap.frames_lost;
  }
  gaps = std::move(joined);
}

}  // namespace powermeter
