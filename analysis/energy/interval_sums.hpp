#pragma once

#include "analysis/energy/sums.hpp"

namespace powermeter {

/// Adds slices up in one interval after another: for means, pushes, outlines and the store's index.
class IntervalSums {
 public:
  enum class Edges {
    on_multiples,  ///< Of the length, since 1970. Holes are passed over.
    from_start,    ///< Laid end to end from the first slice, and again after a hole or a change of lines.
    on_rows,       ///< At the first row that makes it long enough, at each hole, and at a change of lines.
  };

  using Emit = std::function<void(const MeterSums&)>;

  IntervalSums(std::size_t lines, Micros length, Edges edges) : length_(length), edges_(edges), open_(lines) {}

  /// Emits the intervals that the part in `window` completes. A slice across an edge is shared in proportion. A hole
  /// that is not passed over is an interval of its own.
  void add(const Slice& slice, const Span& window, const Emit& emit);

  /// Emits the interval that has been begun, however short.
  void flush(const Emit& emit);

 private:
  Micros length_;
  Edges edges_;
  MeterSums open_;
  Time end_{};
};

/// Cuts a window into about `points` pieces, none across a hole. `walk` gives its consecutive sums, each about as long
/// as it is told or shorter.
void join_into_outline(const Span& window, std::size_t points, const IntervalSums::Emit& visit,
                       const std::function<void(Micros, const IntervalSums::Emit&)>& walk);

}  // namespace powermeter
