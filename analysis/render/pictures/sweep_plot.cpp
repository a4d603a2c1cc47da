#include "analysis/render/pictures/sweep_plot.hpp"

#include "analysis/render/pictures/charts.hpp"

namespace powermeter {

std::string sweep_svg(std::string_view title, std::span<const ProbeResult> results) {
  std::vector<PointSeries> rates{{"measured"}, {"the nominal limit of the line"}};
  PointSeries cpu;
  std::vector<Axis::Tick> ticks;
  std::string lossy;
  for (const ProbeResult& result : results) {
    const auto lines = static_cast<double>(result.lines);
    ticks.push_back({lines, std::to_string(result.lines)});
    rates[0].points.push_back({lines, result.frames_per_second});
    rates[1].points.push_back({lines, result.limit_frames_per_second});
    cpu.points.push_back({lines, 100 * result.cpu_share});
    if (result.totals.gaps > 0) lossy += (lossy.empty() ? "" : ", ") + ticks.back().label;
  }
  const Axis x = axis_of_values(ticks, "Lines read");
  return draw_picture({.title = std::string(title)},
                      lossy.empty() ? "No frame was lost." : "Frames were lost with so many lines: " + lossy + ".",
                      false, 28, 28, [&](Canvas& canvas, double height) {
                        draw_points(canvas, 0.65 * height, rates, x, "Frames a second", "");
                        draw_points(canvas, 0.35 * height, {&cpu, 1}, x, "CPU, % of a core", "");
                      });
}

}  // namespace powermeter
