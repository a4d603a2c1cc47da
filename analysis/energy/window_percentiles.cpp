#include "analysis/energy/window_percentiles.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/energy/sums.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_shared_values = std::size_t{1} << 20U;
// Once the list has overflowed, a short one that stays in the processor's cache does as well.
constexpr std::size_t most_exact_in_long_logs = 16384;
constexpr std::size_t most_windows_fed_directly = 4;
constexpr std::size_t most_own_bytes = std::size_t{64} << 20U;
constexpr std::int32_t first_other_code = 1 << 30;
constexpr std::int32_t no_value_code = std::numeric_limits<std::int32_t>::min();

/// The column after the lines is their total.
[[gnu::always_inline]] inline double own_value(const Slice& slice, std::size_t column) {
  if (column < slice.watts.size()) return slice.cover(column).is_own ? slice.watts[column] : std::nan("");
  return slice.total_cover().is_own ? slice.total_watts() : std::nan("");
}

}  // namespace

inline void WindowPercentiles::Column::add(double value) {
  const auto thousandths =
      std::fabs(value) < 1e6 ? static_cast<std::int32_t>(value * 1000 + std::copysign(0.5, value)) : 0;
  if (thousandths / 1000.0 == value || std::isnan(value)) {
    codes_.push_back(std::isnan(value) ? no_value_code : thousandths);
  } else {
    codes_.push_back(first_other_code + static_cast<std::int32_t>(others_.size()));
    others_.push_back(value);
  }
}

void WindowPercentiles::Column::add_to(Distribution& distribution, std::size_t first, std::size_t end) const {
  for (const std::int32_t code : std::span(codes_).subspan(first, end - first)) {
    if (code == no_value_code) continue;
    distribution.add(code < first_other_code ? code / 1000.0
                                             : others_[static_cast<std::size_t>(code - first_other_code)]);
  }
}

void WindowPercentiles::add(const Slices& slices) {
  has_overflowed_ = has_overflowed_ && !windows_.empty();
  if (windows_.empty() || size_ + slices.size() > (has_overflowed_ ? 2 * most_exact_in_long_logs : most_shared_values))
    move_values_to_windows();
  slices_seen_ += slices.size();
  is_shared_ = !has_overflowed_ || windows_.size() > most_windows_fed_directly;
  if (!is_shared_) return;
  size_ += slices.size();
  slices.for_each(all_time, [&](const Slice& slice) {
    has_folded_rows_ = has_folded_rows_ || slice.rows > 1;
    for (std::size_t column = 0; column < columns_.size(); ++column)
      columns_[column].add(slice.rows == 1 ? own_value(slice, column) : std::nan(""));
  });
}

void WindowPercentiles::select(WindowId window, const Slices& slices, const Span& span) {
  Window& chosen = windows_[window];
  if (chosen.is_given_up) return;
  // A value that reaches into two spans of one window is still one sample.
  const std::size_t earlier = slices_seen_ - slices.size();
  const std::size_t first = std::max(earlier + slices.count_until(span.from), chosen.slices_taken) - earlier;
  const std::size_t end = std::min(slices.count_until(span.to - Micros(1)) + 1, slices.size());
  chosen.slices_taken = earlier + end;
  if (is_shared_ && first < end) {
    const std::size_t before = size_ - slices.size();
    if (chosen.ranges.empty() || chosen.ranges.back().second < before + first)
      chosen.ranges.emplace_back(before + first, 0);
    chosen.ranges.back().second = before + end;
  }
  if (is_shared_ && !has_folded_rows_) return;

  chosen.own.resize(columns_.size(), Distribution(most_exact_in_long_logs));
  for (std::size_t index = slices.count_until(span.from); index < end; ++index) {
    const Slice slice = slices[index];
    if (slice.rows == 0 || (slice.rows == 1 && (is_shared_ || index < first))) continue;
    const std::uint64_t rows = slice.rows == 1 ? 1 : rows_in(slice, overlap_of(slice.span, span));
    for (std::size_t column = 0; Distribution & values : chosen.own) {
      if (const double value = own_value(slice, column++); !std::isnan(value)) values.add(value, rows);
    }
  }
  count_bytes(window, chosen);
}

void WindowPercentiles::move_values_to_windows() {
  std::vector<Distribution> of_all;
  bool is_full = false;
  for (auto& [id, window] : windows_) {
    if (is_full && window.own.empty()) window = {.ranges = {}, .own = {}, .is_given_up = true};
    if (window.ranges.empty()) continue;
    has_overflowed_ = true;
    window.own.resize(columns_.size(), Distribution(most_exact_in_long_logs));
    // Windows that have the whole list share the work of counting it.
    const bool has_all =
        window.ranges.front() == std::pair<std::size_t, std::size_t>(0, size_) && size_ > most_exact_in_long_logs;
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      if (has_all && of_all.size() == column)
        columns_[column].add_to(of_all.emplace_back(most_exact_in_long_logs), 0, size_);
      if (has_all) {
        window.own[column].merge(of_all[column]);
      } else {
        for (const auto& [first, end] : window.ranges) columns_[column].add_to(window.own[column], first, end);
      }
    }
    window.ranges.clear();
    count_bytes(id, window);
    is_full = is_full || window.is_given_up;
  }
  std::fill(columns_.begin(), columns_.end(), Column());
  size_ = 0;
}

/// Window 0 is the whole, and always has room.
void WindowPercentiles::count_bytes(WindowId id, Window& window) {
  if (id == 0) return;
  own_bytes_ -= window.own_bytes;
  window.own_bytes = 0;
  for (const Distribution& distribution : window.own) window.own_bytes += sizeof distribution + distribution.bytes();
  if (own_bytes_ + window.own_bytes > most_own_bytes) window = {.ranges = {}, .own = {}, .is_given_up = true};
  own_bytes_ += window.own_bytes;
}

std::vector<std::optional<Percentiles>> WindowPercentiles::take(WindowId window) {
  Window taken = std::move(windows_[window]);
  windows_.erase(window);
  own_bytes_ -= taken.own_bytes;
  std::vector<std::optional<Percentiles>> all(columns_.size());
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    Distribution values = taken.own.empty() ? Distribution(most_shared_values) : std::move(taken.own[column]);
    for (const auto& [first, end] : taken.ranges) columns_[column].add_to(values, first, end);
    if (values.count() > 0) all[column] = values.percentiles();
  }
  return all;
}

}  // namespace powermeter
