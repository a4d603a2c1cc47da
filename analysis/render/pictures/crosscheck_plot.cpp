#include "analysis/render/pictures/crosscheck_plot.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/render/pictures/power_plot.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_dots = 3000;

Time time_of(double seconds) {
  return Time(to_micros(seconds));
}

Interval range_of(const Crosscheck& check, double PairedWatts::*side) {
  const auto [least, most] = std::ranges::minmax(check.pairs, {}, side);
  return {least.*side, most.*side};
}

PlotTrace trace_of(const Crosscheck& check) {
  PlotTrace trace(2, all_time);
  Slices slices(2, 2);
  for (const PairedWatts& pair : check.pairs) {
    slices.clear();
    // A little long, so that rounding leaves no hole between neighbours.
    slices.add(
        {{time_of(pair.from), time_of(pair.from + pair.seconds) + Micros(2)}, std::array{pair.reference, pair.other}});
    trace.add(slices);
  }
  return trace;
}

void draw_over_time(Canvas& canvas, double height, const Crosscheck& check, const PlotTrace& trace, Axis y,
                    double left) {
  TimeAxis x =
      time_axis({time_of(check.pairs.front().from), time_of(check.pairs.back().from + check.pairs.back().seconds)},
                (canvas.right - left) / (4 * canvas.em));
  x.from = left;
  x.to = canvas.right;
  draw_legend(canvas, std::array{check.reference, check.other}, left);
  y.to = canvas.y + 0.3 * canvas.em;
  y.from = canvas.y = y.to + height;
  draw_y_axis(canvas, y, left);
  for (std::size_t side = 0; side < 2; ++side)
    draw_trace(canvas, trace, side, x, y, side, side == 0 ? check.reference : check.other);
  for (std::size_t side = 0; side < 2; ++side) draw_signs(canvas, trace, side, x, y, side, side == 0 ? 0.33 : 0.67);
  draw_x_axis(canvas, x);
}

void draw_against(Canvas& canvas, double height, const Crosscheck& check, Axis y, double left) {
  const Interval watts = range_of(check, &PairedWatts::reference);
  Axis x = Axis::holding(watts.low, watts.high, (canvas.right - left) / (5 * canvas.em), "Reference", "W");
  x.from = left;
  x.to = canvas.right;
  y.to = canvas.y + canvas.em;
  y.from = canvas.y = y.to + height;
  draw_y_axis(canvas, y, left);
  const double alike = std::min(x.high, y.high);
  canvas.shape(fmt::format("M{:.1f} {:.1f}L{:.1f} {:.1f}", x.at(0), y.at(0), x.at(alike), y.at(alike)),
               R"(stroke="#555" stroke-width=".6" stroke-dasharray="3 2")", "equal watts");
  std::string dots;
  for (std::size_t at = 0; at < check.pairs.size(); at += 1 + check.pairs.size() / most_dots)
    dots += fmt::format("M{:.1f} {:.1f}h.01", x.at(check.pairs[at].reference), y.at(check.pairs[at].other));
  canvas.shape(
      dots, fmt::format(R"(stroke="{}" stroke-opacity=".6" stroke-width="2.4" stroke-linecap="round")", colours::blue));
  if (const double slope = check.slope.value; slope > 0) {
    const auto point = [&](double reference) {
      const double other = std::clamp(slope * reference + check.offset.value, y.low, y.high);
      return fmt::format("{:.1f} {:.1f}", x.at((other - check.offset.value) / slope), y.at(other));
    };
    canvas.line("M" + point(watts.low) + "L" + point(watts.high), colours::red, 1, "the fit");
  }
  draw_x_axis(canvas, x);
}

}  // namespace

std::string crosscheck_svg(const Sheet& sheet, const Crosscheck& check) {
  const std::string caption =
      std::isnan(check.slope.value)
          ? "No lag, slope or offset can be told from this load. The dashed line is equal watts."
          : fmt::format(
                "The other meter is moved {} by {:.3g} s. The solid line is {:.3g} times the reference {} {:.3g} W, "
                "with an r2 of {:.3f}. The dashed line is equal watts.",
                check.lag.value < 0 ? "later" : "earlier", std::fabs(check.lag.value), check.slope.value,
                check.offset.value < 0 ? "less" : "plus", std::fabs(check.offset.value), check.r2.value);
  const PlotTrace trace = trace_of(check);
  const Interval ours = range_of(check, &PairedWatts::reference);
  const Interval theirs = range_of(check, &PairedWatts::other);
  return draw_picture(sheet, caption, check.is_simulated, 32, 9, [&](Canvas& canvas, double height) {
    const double steps = height / (4.4 * canvas.em);
    const Axis both =
        Axis::holding(std::min(ours.low, theirs.low), std::max(ours.high, theirs.high), steps, "Power", "W");
    const Axis other = Axis::holding(theirs.low, theirs.high, steps, "Other", "W");
    const double left = std::max(room_for(canvas, both), room_for(canvas, other));
    draw_over_time(canvas, 0.45 * height, check, trace, both, left);
    draw_against(canvas, 0.55 * height, check, other, left);
  });
}

}  // namespace powermeter
