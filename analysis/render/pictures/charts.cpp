#include "analysis/render/pictures/charts.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace powermeter {
namespace {

struct Extent {
  double least = 0;
  double most = 0;

  void add(double value, const std::optional<Interval>& interval) {
    least = std::fmin(least, interval ? interval->low : value);
    most = std::fmax(most, interval ? interval->high : value);
  }
};

void draw_level_interval(Canvas& canvas, double from, double to, double y, std::string_view colour) {
  canvas.line(fmt::format("M{0:.1f} {2:.1f}H{1:.1f}M{0:.1f} {3:.1f}v4M{1:.1f} {3:.1f}v4", from, to, y, y - 2), colour,
              0.7);
}

void draw_bars(Canvas& canvas, double height, const BarChart& chart) {
  const double em = canvas.em;
  const double width = canvas.right - canvas.left;
  Extent extent;
  double names = 0;
  double labels = 0;
  for (const Bar& bar : chart.bars) {
    extent.add(bar.value, bar.interval);
    names = std::max(names, std::min(canvas.width_of(bar.name), 0.38 * width));
    labels = std::max(labels, std::min(canvas.width_of(bar.label), 0.4 * width));
  }
  const double left = canvas.left + names + 0.5 * em;
  const double right = canvas.right - labels - 0.4 * em;
  Axis x = Axis::holding(extent.least, extent.most, (right - left) / std::max(3 * em, width / 12), chart.quantity,
                         chart.unit);
  x.from = left;
  x.to = right;
  for (const Axis::Tick& tick : x.ticks)
    canvas.line(fmt::format("M{:.1f} {:.1f}v{:.1f}", x.at(tick.value), canvas.y, height), colours::rule);
  const double row = height / static_cast<double>(chart.bars.size());
  const double thickness = std::min(0.7 * row, 2 * em);
  for (const Bar& bar : chart.bars) {
    const double middle = canvas.y + row / 2;
    canvas.text(left - 0.5 * em, middle, Canvas::Anchor::end, canvas.abridged(bar.name, names + 0.01));
    canvas.text(canvas.right, middle, Canvas::Anchor::end, canvas.abridged(bar.label, labels + 0.01));
    if (std::isfinite(bar.value)) {
      canvas.box(x.at(std::min(bar.value, 0.0)), middle - thickness / 2, std::fabs(x.at(bar.value) - x.at(0)),
                 thickness, "#7db8dd", bar.name + ": " + bar.label);
    }
    if (bar.interval)
      draw_level_interval(canvas, x.at(bar.interval->low), x.at(bar.interval->high), middle, colours::ink);
    canvas.y += row;
  }
  draw_x_axis(canvas, x);
}

}  // namespace

std::string bars_svg(const Sheet& sheet, BarChart chart) {
  constexpr std::ptrdiff_t first = 48;
  constexpr std::ptrdiff_t last = 15;
  if (const std::ptrdiff_t between = std::ssize(chart.bars) - first - last; between > 1) {
    chart.bars.erase(chart.bars.begin() + first + 1, chart.bars.end() - last);
    chart.bars[first] = {fmt::format("{} more", between), std::nan(""), ""};
  }
  const auto rows = static_cast<double>(chart.bars.size());
  return draw_picture(sheet, chart.caption, chart.is_simulated, rows * (rows > 12 ? 1.25 : 1.8), rows * 1.05,
                      [&](Canvas& canvas, double height) { draw_bars(canvas, height, chart); });
}

void draw_points(Canvas& canvas, double height, std::span<const PointSeries> all, Axis x, std::string_view quantity,
                 std::string_view unit) {
  Extent extent;
  std::vector<std::string> names;
  for (const PointSeries& series : all) {
    names.push_back(series.name);
    for (const ChartPoint& point : series.points) extent.add(point.y, point.y_interval);
  }
  Axis y = Axis::holding(extent.least, extent.most, height / (2.2 * canvas.em), quantity, unit);
  x.from = room_for(canvas, y);
  x.to = canvas.right;
  if (names.size() > 1) draw_legend(canvas, names, x.from);
  y.to = canvas.y + 0.5 * canvas.em;
  y.from = canvas.y = y.to + height;
  draw_y_axis(canvas, y, x.from);
  for (std::size_t index = 0; index < all.size(); ++index) {
    const std::string_view colour = colour_of_curve(index);
    std::string path;
    for (const ChartPoint& point : all[index].points)
      path += fmt::format("{}{:.1f} {:.1f}", path.empty() ? 'M' : 'L', x.at(point.x), y.at(point.y));
    canvas.line(path, colour, 1, all[index].name);
    for (const ChartPoint& point : all[index].points) {
      if (point.x_interval)
        draw_level_interval(canvas, x.at(point.x_interval->low), x.at(point.x_interval->high), y.at(point.y), colour);
      if (point.y_interval) {
        canvas.line(fmt::format("M{0:.1f} {2:.1f}V{3:.1f}M{1:.1f} {2:.1f}h7M{1:.1f} {3:.1f}h7", x.at(point.x),
                                x.at(point.x) - 3.5, y.at(point.y_interval->low), y.at(point.y_interval->high)),
                    colour, 0.7);
      }
      draw_sign(canvas, index, x.at(point.x), y.at(point.y));
    }
  }
  draw_x_axis(canvas, x);
}

Axis axis_of_values(std::vector<Axis::Tick> ticks, std::string title) {
  std::sort(ticks.begin(), ticks.end(), [](const auto& a, const auto& b) { return a.value < b.value; });
  const double range = ticks.back().value - ticks.front().value;
  const double margin = range > 0 ? range / 16 : 1;
  return {ticks.front().value - margin, ticks.back().value + margin, std::move(title), std::move(ticks)};
}

}  // namespace powermeter
