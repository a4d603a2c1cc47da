#pragma once

// Bars and points, with intervals.

#include "analysis/render/pictures/axes.hpp"
#include "analysis/results/statistics.hpp"

namespace powermeter {

struct Bar {
  std::string name;
  double value = 0;  ///< NaN has no bar.
  std::string label;
  std::optional<Interval> interval{};
};

struct BarChart {
  std::vector<Bar> bars;
  std::string_view quantity;
  std::string_view unit;
  std::string caption{};
  bool is_simulated = false;
};

/// Of very many bars, only the first and the last are drawn.
std::string bars_svg(const Sheet& sheet, BarChart chart);

struct ChartPoint {
  double x = 0;
  double y = 0;
  std::optional<Interval> x_interval{};
  std::optional<Interval> y_interval{};
};

struct PointSeries {
  std::string name;
  std::vector<ChartPoint> points{};  ///< They are joined in this order.
};

/// With both axes, and a legend if there are several series.
void draw_points(Canvas& canvas, double height, std::span<const PointSeries> all, Axis x, std::string_view quantity,
                 std::string_view unit);

/// With a tick at each of these, and a margin at both ends.
Axis axis_of_values(std::vector<Axis::Tick> ticks, std::string title);

}  // namespace powermeter
