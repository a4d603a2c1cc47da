#include "analysis/render/pictures/power_plot.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "analysis/logs/time_spec.hpp"
#include "analysis/render/pictures/lanes.hpp"
#include "analysis/results/method.hpp"
#include "analysis/results/quality_warnings.hpp"
#include "drivers/base/amounts.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_curves = 7;
constexpr std::size_t heat_levels = 16;

struct Curve {
  std::string name;
  const PlotTrace* trace = nullptr;
  std::size_t line = 0;
  double joules = 0;
};

struct Panel {
  std::vector<Curve> curves;
  double usual_ems = 0;
  Axis y{};

  [[nodiscard]] bool is_heat_map() const { return curves.size() > most_curves; }
};

std::vector<Panel> panels_of(const Results& results, const Timeline& timeline) {
  const std::vector<std::string> names = full_line_names(results.meters);
  const Figures& figures = results.series.front().runs.front().figures;
  std::vector<Curve> sums;
  std::vector<Curve> lines;
  for (std::size_t at = 0; const PlotTrace& trace : timeline.traces) {
    const MeterNames& meter = results.meters[at];
    const MeterFigures& own = figures.meters[at++];
    if (meter.has_sum() && meter.summed_lines() > 1)
      sums.push_back(
          {timeline.traces.size() == 1 ? "Total" : meter.meter + " subtotal", &trace, trace.lines(), own.sum.joules});
    for (std::size_t line = 0; line < trace.lines(); ++line)
      lines.push_back({names[lines.size()], &trace, line, own.lines[line].joules});
  }
  if (sums.size() + lines.size() <= 4) {
    lines.insert(lines.begin(), sums.begin(), sums.end());
    sums.clear();
  }
  std::vector<Panel> panels;
  if (!sums.empty()) panels.push_back({std::move(sums), 9});
  panels.push_back({std::move(lines), panels.empty() ? 19.0 : 14.0});
  for (Panel& panel : panels) {
    if (!panel.is_heat_map()) continue;
    std::ranges::stable_sort(panel.curves, std::greater(), &Curve::joules);
    panel.usual_ems = std::min(1.15 * static_cast<double>(panel.curves.size()), 46.0);
  }
  return panels;
}

/// From pale yellow to dark blue, ever darker, so that grey tells the same.
std::string heat_colour(std::size_t level) {
  constexpr std::array<std::array<double, 3>, 3> stops{{{250, 240, 170}, {70, 165, 185}, {10, 25, 90}}};
  const double place = 1.999 * static_cast<double>(level) / (heat_levels - 1);
  const auto stop = static_cast<std::size_t>(place);
  std::string colour = "#";
  for (std::size_t part = 0; part < 3; ++part)
    colour += fmt::format(
        "{:02x}", std::lround(std::lerp(stops.at(stop).at(part), stops.at(stop + 1).at(part), std::fmod(place, 1))));
  return colour;
}

class PowerPlot {
 public:
  PowerPlot(const Sheet& sheet, const Results& results, const Timeline& timeline)
      : results_(results),
        timeline_(timeline),
        panels_(panels_of(results, timeline)),
        most_lanes_(sheet.height ? static_cast<std::size_t>(std::max(std::round(*sheet.height / sheet.font / 9), 1.0))
                                 : 14) {}

  [[nodiscard]] double usual_ems() const {
    return panels_.front().usual_ems + (panels_.size() > 1 ? panels_.back().usual_ems : 0);
  }

  void draw(Canvas& canvas, double height) {
    double left = 0;
    for (Panel& panel : panels_) {
      panel.y = watts_axis(panel, panel.is_heat_map() ? 5 : height * panel.usual_ems / usual_ems() / (2.2 * canvas.em));
      left = std::max(left, panel.is_heat_map() ? 0 : room_for(canvas, panel.y));
      for (const Curve& curve : panel.is_heat_map() ? std::span(panel.curves) : std::span<Curve>())
        left =
            std::max(left, canvas.left + 0.4 * canvas.em + std::min(canvas.width_of(curve.name), 0.25 * canvas.right));
    }
    x_ = time_axis(timeline_.span, (canvas.right - left) / (4 * canvas.em));
    x_.from = left;
    x_.to = canvas.right;
    draw_lanes(canvas, x_, results_, timeline_, most_lanes_);
    for (Panel& panel : panels_) {
      if (&panel != panels_.data()) canvas.y += 0.7 * canvas.em;
      const double own_height = height * panel.usual_ems / usual_ems();
      panel.is_heat_map() ? draw_heat_map(canvas, panel, own_height) : draw_curves(canvas, panel, own_height);
    }
    draw_x_axis(canvas, x_);
  }

 private:
  static Axis watts_axis(const Panel& panel, double most_steps) {
    Interval range;
    for (const Curve& curve : panel.curves) {
      for (const PlotTrace::Bucket& bucket : curve.trace->buckets(curve.line)) {
        range.low = std::fmin(range.low, panel.is_heat_map() ? bucket.sum.mean_watts() : bucket.low.watts);
        range.high = std::fmax(range.high, panel.is_heat_map() ? bucket.sum.mean_watts() : bucket.high.watts);
      }
    }
    return Axis::holding(range.low, range.high, most_steps, "Power", "W");
  }

  void draw_curves(Canvas& canvas, Panel& panel, double height) const {
    std::vector<std::string> names;
    for (const Curve& curve : panel.curves) names.push_back(curve.name);
    // Black stays the total's.
    const std::size_t first_style = &panel == panels_.data() ? 0 : 1;
    draw_legend(canvas, names, x_.from, !timeline_.gaps.empty() && first_style == 0, first_style);
    Axis& y = panel.y;
    y.to = canvas.y + 0.3 * canvas.em;
    y.from = canvas.y = y.to + height;
    draw_y_axis(canvas, y, x_.from);
    draw_gaps_and_markers(canvas, y.to, height);
    for (std::size_t index = first_style; const Curve& curve : panel.curves)
      draw_trace(canvas, *curve.trace, curve.line, x_, y, index++, curve.name);
    for (std::size_t index = 0; index < names.size() && names.size() > 1; ++index) {
      const double phase = static_cast<double>(index + 1) / static_cast<double>(names.size() + 1);
      draw_signs(canvas, *panel.curves[index].trace, panel.curves[index].line, x_, y, first_style + index, phase);
    }
  }

  void draw_heat_scale(Canvas& canvas, Axis& scale) const {
    const double em = canvas.em;
    scale.from = std::max(x_.from, canvas.left + canvas.width_of(scale.title) + em);
    scale.to = std::min(scale.from + 20 * em, canvas.right - 1.2 * em);
    canvas.text(scale.from - 0.8 * em, canvas.y + 0.5 * em, Canvas::Anchor::end, scale.title);
    const double step = (scale.to - scale.from) / heat_levels;
    for (std::size_t level = 0; level < heat_levels; ++level)
      canvas.box(scale.from + step * static_cast<double>(level), canvas.y + 0.1 * em, step + 0.2, 0.8 * em,
                 heat_colour(level));
    for (const Axis::Tick& tick : scale.ticks)
      canvas.text(scale.at(tick.value), canvas.y + 1.55 * em, Canvas::Anchor::middle, tick.label);
    canvas.y += 2.4 * em;
  }

  /// Each cell is a mean. Where a line has no value, the stripes behind it show.
  void draw_heat_map(Canvas& canvas, Panel& panel, double height) const {
    draw_heat_scale(canvas, panel.y);
    const double row = height / static_cast<double>(panel.curves.size());
    const double least_width = std::max(1.0, (x_.to - x_.from) * static_cast<double>(panel.curves.size()) / 30000);
    draw_gap(canvas, x_.from, x_.to, canvas.y, height);
    std::array<std::string, heat_levels> paths;
    double free_from = 0;
    for (const Curve& curve : panel.curves) {
      const double middle = canvas.y + row / 2;
      std::size_t last_level = heat_levels;
      double reached = 0;
      for (const PlotTrace::Bucket& cell : cells_of(curve, least_width)) {
        const double share = (cell.sum.mean_watts() - panel.y.low) / (panel.y.high - panel.y.low);
        const std::size_t level =
            std::min(static_cast<std::size_t>(std::max(share, 0.0) * heat_levels), heat_levels - 1);
        std::string& path = paths.at(level);
        if (std::exchange(last_level, level) == level && x_.at(cell.span.from) <= reached)
          path.erase(path.rfind('H'));
        else
          path += fmt::format("M{:.1f} {:.2f}", x_.at(cell.span.from), middle);
        // A little overlap hides the seams.
        reached = x_.at(cell.span.to);
        path += fmt::format("H{:.1f}", std::min(reached + 0.4, x_.to));
      }
      if (middle >= free_from) {
        canvas.text(x_.from - 0.4 * canvas.em, middle, Canvas::Anchor::end,
                    canvas.abridged(curve.name, 0.25 * canvas.right));
        free_from = middle + canvas.em;
      }
      canvas.y += row;
    }
    for (std::size_t level = 0; level < heat_levels; ++level)
      canvas.line(paths.at(level), heat_colour(level), row + 0.3);
  }

  [[nodiscard]] std::vector<PlotTrace::Bucket> cells_of(const Curve& curve, double least_width) const {
    std::vector<PlotTrace::Bucket> cells;
    for (const PlotTrace::Bucket& bucket : curve.trace->buckets(curve.line)) {
      const bool may_join = !cells.empty() && cells.back().span.to >= bucket.span.from &&
                            x_.at(cells.back().span.to) - x_.at(cells.back().span.from) < least_width;
      may_join ? cells.back().merge(bucket) : cells.push_back(bucket);
    }
    return cells;
  }

  /// Those that fall on one spot are drawn once, so that a million cost no more than a few.
  void draw_gaps_and_markers(Canvas& canvas, double top, double height) const {
    for (double reached = 0; const Timeline::Gap& gap : timeline_.gaps) {
      if (x_.at(gap.span.to) < reached) continue;
      const double from = std::max(x_.at(gap.span.from), reached);
      draw_gap(canvas, from, std::max(x_.at(gap.span.to), from + 0.6), top, height);
      reached = std::max(x_.at(gap.span.to), from + 2.2);
    }
    for (double free_from = 0; const Event& marker : results_.series.front().runs.front().markers) {
      if (x_.at(marker.time) < free_from) continue;
      free_from = x_.at(marker.time) + 2;
      canvas.shape(fmt::format("M{:.1f} {:.1f}v{:.1f}", x_.at(marker.time) + 0.5, top, height),
                   R"(stroke="#555" stroke-width=".5" stroke-dasharray="3 2")", marker.message);
    }
  }

  const Results& results_;
  const Timeline& timeline_;
  std::vector<Panel> panels_;
  std::size_t most_lanes_;
  TimeAxis x_{};
};

}  // namespace

TimeAxis time_axis(const Span& span, double most_steps) {
  const double seconds = seconds_between(span.from, span.to);
  const auto [unit, factor] = seconds > 5 * 86400.0  ? std::pair{"Days", 86400.0}
                              : seconds > 5 * 3600.0 ? std::pair{"Hours", 3600.0}
                              : seconds > 600        ? std::pair{"Minutes", 60.0}
                              : seconds > 0.5        ? std::pair{"Seconds", 1.0}
                                                     : std::pair{"Milliseconds", 1e-3};
  return {Axis::between(0, seconds, most_steps, fmt::format("{} after {}", unit, format_time(span.from)), factor),
          span.from};
}

void draw_trace(Canvas& canvas, const PlotTrace& trace, std::size_t line, const TimeAxis& x, const Axis& y,
                std::size_t style, std::string_view name) {
  std::string path;
  for (const auto& stroke : trace.strokes(line)) {
    // In steps, since a value stands for the time before it.
    path += fmt::format("M{:.1f} {:.1f}", x.at(stroke.front().time), y.at(stroke.front().watts));
    for (const PlotTrace::Point& point : std::span(stroke).subspan(1))
      path += fmt::format("V{:.1f}H{:.1f}", y.at(point.watts), x.at(point.time));
  }
  canvas.line(path, colour_of_curve(style), 0.8, name);
}

void draw_signs(Canvas& canvas, const PlotTrace& trace, std::size_t line, const TimeAxis& x, const Axis& y,
                std::size_t style, double phase) {
  const double spacing = 9 * canvas.em;
  double next = x.from + spacing * phase;
  for (const PlotTrace::Bucket& bucket : trace.buckets(line)) {
    while (next <= x.at(bucket.span.to)) {
      if (next >= x.at(bucket.span.from) - 0.1) draw_sign(canvas, style, next, y.at(bucket.sum.mean_watts()));
      next += spacing;
    }
  }
}

std::string power_svg(const Sheet& sheet, const Results& results, const Timeline& timeline) {
  const Figures& figures = results.series.front().runs.front().figures;
  const LineFigures& total = figures.total;
  const std::string caption =
      std::isnan(total.joules) ? with_unit(figures.seconds, "s") + ". There is no total, since the lines may overlap."
                               : fmt::format("{} in {}, {} on average{}.", with_unit(total.joules, "J"),
                                             with_unit(figures.seconds, "s"), with_unit(total.mean_watts, "W"),
                                             total.coverage < 1 ? "; coverage " + describe_coverage(total) : "");
  PowerPlot plot(sheet, results, timeline);
  // A narrow picture is a lower one too.
  const double usual_ems =
      plot.usual_ems() < 30 ? std::min(plot.usual_ems(), 0.6 * sheet.width / sheet.font) : plot.usual_ems();
  return draw_picture(sheet, caption, is_simulated(results.method), usual_ems, 5,
                      [&](Canvas& canvas, double height) { plot.draw(canvas, height); });
}

}  // namespace powermeter
