#pragma once

#include <cmath>
#include <functional>
#include <memory>
#include <vector>

#include "analysis/logs/slices.hpp"
#include "drivers/core/input.hpp"

namespace powermeter::check {

/// Places among the lines of all meters, in a row.
using LineGroup = std::vector<std::size_t>;

/// What every line has added up to at one moment, like an electricity meter. Any stretch is two of these.
struct Reading {
  struct Sum {
    double joules = 0;
    std::chrono::microseconds covered{};
  };

  Time time;
  std::vector<Sum> lines;
};

using ReadingPtr = std::shared_ptr<const Reading>;

/// NaN if a line has a hole in that time.
inline double mean_watts(const LineGroup& group, const Reading& from, const Reading& to) {
  double joules = 0;
  for (const std::size_t line : group) {
    if (to.lines[line].covered - from.lines[line].covered != to.time - from.time) return std::nan("");
    joules += to.lines[line].joules - from.lines[line].joules;
  }
  return joules / seconds_between(from.time, to.time);
}

/// The first multiple of `step` after `time`.
inline Time next_multiple(Time time, std::chrono::microseconds step) {
  return time - (time.time_since_epoch() % step + step) % step + step;
}

/// Reads the meters side by side, within their limits. Throws `InputError`.
class ReadingSource {
 public:
  /// It is told of each slice, with the meter's place, once for each reading that it adds to.
  using SliceSink = std::function<void(std::size_t, const Slice&)>;

  /// Readings are about `step` apart, but not much closer than the quickest meter's rows.
  ReadingSource(LogSet& logs, std::chrono::microseconds step);

  [[nodiscard]] const ReadingPtr& current() const { return current_; }
  /// Goes on by a step, or across a hole of all meters, but not past `stop`. Returns false at the end.
  bool advance(Time stop = Time::max(), const SliceSink& sink = {});
  /// Whether the current reading is there only because of `stop`.
  [[nodiscard]] bool was_stopped() const { return was_stopped_; }
  /// See `SliceReader::conclude`.
  void conclude();

 private:
  void bill(std::size_t meter, Time until, Reading& reading, const SliceSink& sink);

  LogSet& logs_;
  std::vector<SliceReader> readers_;
  std::vector<std::size_t> first_lines_;
  std::chrono::microseconds step_;
  Span data_{Time::max(), Time::min()};
  ReadingPtr current_;
  bool was_stopped_ = false;
};

}  // namespace powermeter::check
