#include "analysis/pictures/timeline.hpp"

#include <utility>

#include "analysis/energy/rule.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_slices = 1024;

}  // namespace

void Trace::Slice::merge(const Slice& later) {
  span = {std::min(span.from, later.span.from), std::max(span.to, later.span.to)};
  if (later.low.watts < low.watts) low = later.low;
  if (later.high.watts > high.watts) high = later.high;
}

Trace::Trace(std::vector<std::size_t> columns, const Span& limits)
    : sources_(std::move(columns)), limits_(limits), slices_(most_slices * (lines() + 1)) {}

void Trace::add(const Batch& batch) {
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    const Time time = batch.times[row];
    // The first row past the end stands for time before it, unless a hole lies between.
    if (time <= limits_.from || std::exchange(last_row_, time) >= limits_.to ||
        time - longest_sure_interval > limits_.to)
      continue;
    const Time shown = std::min(time, limits_.to);
    if (!origin_) origin_ = shown;
    const auto offset = static_cast<std::uint64_t>((shown - *origin_).count());
    while (offset >> width_bits_ >= most_slices) widen_slices();
    Slice* const slices = &slices_[(offset >> width_bits_) * (lines() + 1)];
    double sum = 0;
    for (std::size_t line = 0; line <= lines(); ++line) {
      const double watts = line < lines() ? batch.value(row, sources_[line]) : sum;
      sum += watts;
      if (std::isfinite(watts)) slices[line].merge({{shown, shown}, {shown, watts}, {shown, watts}});
    }
  }
}

void Trace::widen_slices() {
  const std::size_t width = lines() + 1;
  std::vector<Slice> wider(slices_.size());
  for (std::size_t at = 0; at < slices_.size(); ++at) wider[at / width / 2 * width + at % width].merge(slices_[at]);
  slices_ = std::move(wider);
  ++width_bits_;
}

std::vector<std::vector<Trace::Point>> Trace::strokes(std::size_t line) const {
  std::vector<std::vector<Point>> strokes;
  Time previous{};
  for (std::size_t at = line; at < slices_.size(); at += lines() + 1) {
    const Slice& slice = slices_[at];
    if (slice.span.from > slice.span.to) continue;
    if (strokes.empty() || is_hole(slice.span.from - previous, period_)) strokes.emplace_back();
    const bool rises = slice.low.time < slice.high.time;
    strokes.back().push_back(rises ? slice.low : slice.high);
    if (slice.low.time != slice.high.time) strokes.back().push_back(rises ? slice.high : slice.low);
    previous = slice.span.to;
  }
  return strokes;
}

}  // namespace powermeter
