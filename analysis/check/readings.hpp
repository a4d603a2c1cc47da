#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <vector>

#include "analysis/energy/slices.hpp"
#include "analysis/energy/sums.hpp"
#include "analysis/logs/log_set.hpp"

namespace powermeter::check {

/// Places among the lines of all meters, in a row.
using LineGroup = std::vector<std::size_t>;

/// What every line has added up to at one moment, like an electricity meter. Any stretch is two of these.
struct Reading {
  Time time;
  std::vector<EnergySum> lines;
};

using ReadingPtr = std::shared_ptr<const Reading>;

/// NaN if a line has a hole in that time.
inline double mean_watts(const LineGroup& group, const Reading& from, const Reading& to) {
  const auto micros = static_cast<double>((to.time - from.time).count());
  double microjoules = 0;
  double counted = 0;
  for (const std::size_t line : group) {
    const EnergySum sum = to.lines[line] - from.lines[line];
    // A line that has had no value at all does not blank the others.
    if (sum.counted() + sum.absent < micros - 0.5 && to.lines[line].counted() > 0) return std::nan("");
    microjoules += sum.microjoules;
    counted += sum.counted();
  }
  return counted > 0 ? microjoules / micros : std::nan("");
}

/// Over the time in which each line has energy.
inline double usual_watts(const LineGroup& group, const Reading& from, const Reading& to) {
  double watts = 0;
  for (const std::size_t line : group) {
    const EnergySum sum = to.lines[line] - from.lines[line];
    if (sum.counted() > 0) watts += sum.mean_watts();
  }
  return watts;
}

/// Whether some line's watts in that time are only those of a later value.
inline bool is_guessed(const LineGroup& group, const Reading& from, const Reading& to) {
  return std::any_of(group.begin(), group.end(), [&](std::size_t line) {
    const EnergySum sum = to.lines[line] - from.lines[line];
    return sum.measured < 0.01 * sum.estimated;
  });
}

/// Whether a line has had no value yet, so that the watts of the others are too low.
inline bool has_dead_line(const LineGroup& group, const Reading& from, const Reading& to) {
  return std::any_of(group.begin(), group.end(), [&](std::size_t line) {
    return to.lines[line].counted() == 0 && to.lines[line].absent == from.lines[line].absent;
  });
}

/// Reads the meters side by side, within their limits. Throws `InputError`.
class ReadingSource {
 public:
  /// It is told of each slice, with the meter's place, and the part that adds to the next reading.
  using SliceSink = std::function<void(std::size_t, const Slice&, const Span&)>;

  /// Readings are about `step` apart, but not much closer than the quickest meter's rows.
  ReadingSource(LogSet& logs, std::chrono::microseconds step);

  [[nodiscard]] const ReadingPtr& current() const { return current_; }
  /// Goes on by a step, or across a hole of all meters, but not past `stop`. Returns false at the end.
  bool advance(Time stop = Time::max(), const SliceSink& sink = {});
  /// Whether the current reading is there only because of `stop`.
  [[nodiscard]] bool was_stopped() const { return was_stopped_; }

 private:
  void accumulate(std::size_t meter, Time until, Reading& reading, const SliceSink& sink);

  LogSet& logs_;
  std::vector<SliceCursor> readers_;
  std::vector<std::size_t> first_lines_;
  std::chrono::microseconds step_;
  Span data_{Time::max(), Time::min()};
  ReadingPtr current_;
  bool was_stopped_ = false;
};

}  // namespace powermeter::check
