#include "analysis/diagnose/signal_watch.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

namespace powermeter {
namespace {

constexpr std::chrono::seconds negative_for(3);
constexpr std::chrono::seconds stuck_for(10);
// An idle line reads a little below zero as often as above.
constexpr double negative_below_watts = -0.5;
constexpr std::size_t fewest_negative_rows = 5;
// A slow meter with coarse steps may well repeat itself a few times.
constexpr std::size_t fewest_stuck_rows = 100;

}  // namespace

SignalWatch::SignalWatch(const Schema& schema) : max_count_(schema.max_count) {
  for (const Line& line : schema.columns) columns_.push_back({line});
}

/// True once, when the state has lasted. It searches from the end, so a healthy line costs a row or two a batch.
template <typename Predicate>
bool SignalWatch::lasts(Streak& streak, const Batch& batch, std::chrono::seconds duration, std::size_t fewest_rows,
                        Predicate holds_in_row) {
  if (streak.is_counted) return false;
  std::size_t first = batch.rows();
  while (first > 0 && holds_in_row(first - 1)) --first;
  if (first > 0) streak = {};
  if (first == batch.rows()) return false;
  if (!streak.since) streak.since = batch.times[first];
  streak.rows += batch.rows() - first;
  streak.is_counted = batch.times.back() - *streak.since >= duration && streak.rows >= fewest_rows;
  return streak.is_counted;
}

std::vector<SignalWatch::Oddity> SignalWatch::check(const Batch& batch, bool has_clipping) {
  std::vector<Oddity> warnings;
  if (batch.rows() == 0) return warnings;
  span_ = {rows_ == 0 ? batch.times.front() : span_.from, batch.times.back()};
  rows_ += batch.rows();
  for (std::size_t index = 0; index < columns_.size(); ++index) {
    Column& column = columns_[index];
    const auto warn = [&](const char* kind, std::string_view what) {
      if (lines_by_kind_[kind]++ == 0) warnings.push_back({kind, fmt::format("{} {}", column.line.name, what)});
    };
    const auto reading = [&](std::size_t row) {
      return batch.counts.empty() ? batch.value(row, index) : batch.counts[row * batch.columns + index];
    };

    const bool is_first_of_line = column.line.quantity == columns_.front().line.quantity;
    for (std::size_t row = 0; has_clipping && is_first_of_line && !column.has_clipped && row < batch.rows(); ++row) {
      column.has_clipped = is_clipped(batch, row, index, max_count_);
      if (column.has_clipped)
        warn("clipping", "is clipped: it is beyond its sensor's range, so its true watts are not known");
    }

    if (column.line.quantity != Quantity::watts) continue;
    // A converter's range keeps one value small beside the thousands around it.
    if (max_count_ == 0) find_lone_values(batch, index);

    const auto is_negative = [&](std::size_t row) { return batch.value(row, index) < negative_below_watts; };
    if (!batch.values.empty() && lasts(column.negative, batch, negative_for, fewest_negative_rows, is_negative)) {
      warn("negative", fmt::format("has been negative for {} s: check which way it is wired, and any calibration",
                                   negative_for.count()));
    }

    // A meter that sends watts gives an exact 0 for a channel that is not in use.
    const double last = reading(batch.rows() - 1);
    if (std::exchange(column.last_reading, last) != last && !column.stuck.is_counted) column.stuck = {};
    const auto is_same = [&](std::size_t row) { return reading(row) == last && last != 0; };
    if (lasts(column.stuck, batch, stuck_for, fewest_stuck_rows, is_same)) {
      warn("stuck", fmt::format("has read exactly the same for {} s, which a live sensor rarely does: check its wiring",
                                stuck_for.count()));
    }
  }
  return warnings;
}

void SignalWatch::find_lone_values(const Batch& batch, std::size_t column) {
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    const double watts = batch.value(row, column);
    if (std::isnan(watts)) continue;
    sum_of_watts_ += watts;
    keep(columns_[column].finder.add(batch.times[row], watts), column);
  }
}

void SignalWatch::keep(std::optional<LoneValue> lone, std::size_t column) {
  if (!lone) return;
  lone->line = column;
  keep_if_weighty(lone_values_, *lone);
}

std::string SignalWatch::describe_lone_values() {
  std::vector<std::string> names;
  for (const Column& column : columns_) {
    keep(column.finder.finish(), names.size());
    names.push_back(column.line.name);
  }
  const double period = seconds_between(span_.from, span_.to) / std::max(static_cast<double>(rows_) - 1, 1.0);
  return powermeter::describe_lone_values(lone_values_, sum_of_watts_ * period, names);
}

}  // namespace powermeter
