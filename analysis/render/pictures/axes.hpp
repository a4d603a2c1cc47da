#pragma once

#include <span>
#include <vector>

#include "analysis/render/pictures/canvas.hpp"

namespace powermeter {

struct Axis {
  struct Tick {
    double value = 0;
    std::string label;
  };

  double low = 0;
  double high = 1;
  std::string title{};
  std::vector<Tick> ticks{};
  double from = 0;  ///< Where `low` is drawn,
  double to = 1;    ///< and `high`.

  /// With at most so many round steps, of `factor` each.
  static Axis between(double low, double high, double most_steps, std::string title, double factor = 1);
  /// From zero, or below, to a round number. The title gets the unit, with a prefix.
  static Axis holding(double least, double most, double most_steps, std::string_view quantity, std::string_view unit);

  [[nodiscard]] double at(double value) const { return from + (to - from) * (value - low) / (high - low); }
};

/// What `draw_y_axis` takes on the left.
double room_for(const Canvas& canvas, const Axis& y);
void draw_y_title(Canvas& canvas, std::string_view title, double middle);
/// With a rule for each tick, from `left` on. `y` must have its places.
void draw_y_axis(Canvas& canvas, const Axis& y, double left);
/// At the canvas's `y`, which moves past it.
void draw_x_axis(Canvas& canvas, const Axis& x);

/// Each of the first ten has a sign of its own, so that they differ in grey too.
std::string_view colour_of_curve(std::size_t index);
void draw_sign(Canvas& canvas, std::size_t index, double x, double y);
void draw_legend(Canvas& canvas, std::span<const std::string> names, double left, bool has_gaps = false,
                 std::size_t first_index = 0);

/// Stripes, which no shade of grey can be taken for.
void draw_gap(Canvas& canvas, double from, double to, double top, double height);

}  // namespace powermeter
