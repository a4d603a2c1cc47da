#pragma once

#include <vector>

#include "analysis/energy/sections.hpp"

namespace powermeter {

/// One meter's rows, thinned for drawing in one pass. Time is cut into at most 1,024 slices, and each keeps its lowest
/// and its highest value, so no peak is lost.
class Trace {
 public:
  struct Point {
    Time time;
    double watts = 0;
  };

  /// `columns` are those of the batches that count.
  Trace(std::vector<std::size_t> columns, const Span& limits);

  void add(const Batch& batch);
  void set_period(std::chrono::microseconds period) { period_ = period; }
  [[nodiscard]] std::chrono::microseconds period() const { return period_; }

  [[nodiscard]] std::size_t lines() const { return sources_.size(); }

  /// The runs of points between holes. The line after the last is their sum.
  [[nodiscard]] std::vector<std::vector<Point>> strokes(std::size_t line) const;

 private:
  struct Slice {
    Span span{Time::max(), Time::min()};
    Point low{{}, std::numeric_limits<double>::infinity()};
    Point high{{}, -std::numeric_limits<double>::infinity()};

    void merge(const Slice& later);
  };

  void widen_slices();

  std::vector<std::size_t> sources_;
  Span limits_;
  std::chrono::microseconds period_{};
  std::optional<Time> origin_;
  Time last_row_ = Time::min();
  unsigned width_bits_ = 0;
  std::vector<Slice> slices_;  // For each slice of time, one for each line and one for the sum.
};

/// All that a plot shows.
struct Timeline {
  Span span;
  std::vector<Trace> traces;  ///< One for each meter.
  std::vector<Sections::Section> sections;
  std::vector<Span> gaps;
};

}  // namespace powermeter
