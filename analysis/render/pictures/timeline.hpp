#pragma once

#include <limits>
#include <vector>

#include "analysis/energy/sections.hpp"
#include "analysis/energy/sums.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter {

/// One meter's slices, thinned for drawing in one pass. Time is cut into at most 1,024 buckets, and each keeps its
/// lowest and its highest value, so no peak is lost.
class PlotTrace {
 public:
  /// Its watts stand for the time since the point before.
  struct Point {
    Time time;
    double watts = 0;
  };

  struct Bucket {
    Span span{Time::max(), Time::min()};
    Point low{{}, std::numeric_limits<double>::infinity()};
    Point high{{}, -std::numeric_limits<double>::infinity()};
    EnergySum sum{};

    void merge(const Bucket& later);
  };

  PlotTrace(std::size_t lines, const Span& limits);

  void add(const Slices& slices);

  [[nodiscard]] std::size_t lines() const { return lines_; }

  /// Those with a value. The line after the last is the total.
  [[nodiscard]] std::vector<Bucket> buckets(std::size_t line) const;

  /// The runs of points between holes, each from where its first value begins.
  [[nodiscard]] std::vector<std::vector<Point>> strokes(std::size_t line) const;

 private:
  void widen_buckets();

  std::size_t lines_;
  Span limits_;
  std::optional<Time> origin_;
  unsigned width_bits_ = 0;
  std::vector<Bucket> buckets_;  // For each stretch of time, one for each line and one for the total.
};

/// All that a plot shows.
struct Timeline {
  struct Gap {
    Span span;
    std::uint64_t frames_lost = 0;
  };

  Span span;
  std::vector<PlotTrace> traces;  ///< One for each meter.
  std::vector<Sections::Section> sections;
  std::vector<Gap> gaps;  ///< In order and apart, once they are joined.

  /// Cuts the gaps to `span`, and makes one of those that touch.
  void join_gaps();
};

}  // namespace powermeter
