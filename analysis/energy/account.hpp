#pragma once

#include <map>
#include <span>

#include "analysis/energy/figures.hpp"
#include "analysis/energy/lone_values.hpp"
#include "analysis/energy/slices.hpp"
#include "analysis/energy/sums.hpp"
#include "analysis/energy/window_percentiles.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter {

/// The figures of one meter's slices, in one pass, for any number of windows.
///
/// A window is a set of spans, which must be known before the slices that reach into them are added. Window 0 is the
/// whole.
class EnergyAccount {
 public:
  using WindowId = WindowPercentiles::WindowId;

  explicit EnergyAccount(std::size_t lines) : percentiles_(lines), finders_(lines), has_had_value_(lines) {}

  /// Spans of a window must not overlap, and come in order. One that is never ended has no end.
  void begin_span(WindowId window, Time from);
  void end_span(WindowId window, Time to);
  void add_spans(WindowId window, std::span<const Span> spans);

  void add(const Slices& slices);

  /// Removes a window, whose spans last `seconds` in all.
  MeterFigures take(WindowId window, double seconds);

  /// The first thousand, of any line, in order.
  [[nodiscard]] const std::vector<Span>& holes() const { return holes_; }

 private:
  struct Window {
    std::vector<Span> spans;
    std::size_t passed_spans = 0;
    std::optional<MeterSums> sums;
  };

  void inspect(const Slice& slice);
  void keep_lone(std::optional<LoneValue> value, std::size_t line);

  std::map<WindowId, Window> windows_;
  WindowPercentiles percentiles_;
  std::vector<LoneValueFinder> finders_;
  std::vector<LoneValue> lone_values_;
  std::vector<std::uint8_t> has_had_value_;
  bool have_all_had_values_ = false;
  std::vector<Span> holes_;
  std::vector<Span> counted_;  // The time in which any line has a value.
};

}  // namespace powermeter
