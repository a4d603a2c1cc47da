#include "analysis/render/pictures/axes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "drivers/base/amounts.hpp"

namespace powermeter {
namespace {

/// 1, 2 or 5 times a power of ten.
double round_step(double range, double most_steps) {
  const double least = range / std::max(most_steps, 2.0);
  const double decade = std::pow(10, std::floor(std::log10(least)));
  return decade * (least > 5 * decade ? 10 : least > 2 * decade ? 5 : least > decade ? 2 : 1);
}

}  // namespace

Axis Axis::between(double low, double high, double most_steps, std::string title, double factor) {
  Axis axis{low, high, std::move(title)};
  const double step = round_step((high - low) / factor, most_steps);
  const double first = std::ceil(low / factor / step - 1e-9);
  for (int tick = 0; tick < 100 && (first + tick) * step * factor <= high + 1e-9 * (high - low); ++tick)
    axis.ticks.push_back({(first + tick) * step * factor, fmt::format("{:g}", (first + tick) * step + 0.0)});
  return axis;
}

Axis Axis::holding(double least, double most, double most_steps, std::string_view quantity, std::string_view unit) {
  least = std::min(least, 0.0);
  most = most > least ? std::max(most, 0.0) : least + 1;
  const Prefix prefix = Prefix::of(std::max(most, -least), unit);
  const double step = round_step(most - least, most_steps);
  // The noise of an idle line need not cost a whole step.
  const double low = least > -step / 4 ? least : std::floor(least / step) * step;
  const double high = std::min(std::ceil(most * 1.01 / step) * step, most + 0.12 * (most - least));
  return between(low, high, (high - low) / step * 1.001,
                 unit.empty() ? std::string(quantity) : fmt::format("{} ({}{})", quantity, prefix.symbol, unit),
                 prefix.factor);
}

double room_for(const Canvas& canvas, const Axis& y) {
  double widest = 0;
  for (const Axis::Tick& tick : y.ticks) widest = std::max(widest, canvas.width_of(tick.label));
  return canvas.left + 1.9 * canvas.em + widest;
}

void draw_y_title(Canvas& canvas, std::string_view title, double middle) {
  const double x = canvas.left + 0.5 * canvas.em;
  canvas.text(x, middle, Canvas::Anchor::middle, title,
              fmt::format(R"svg(transform="rotate(-90 {:.1f} {:.1f})")svg", x, middle));
}

void draw_y_axis(Canvas& canvas, const Axis& y, double left) {
  draw_y_title(canvas, y.title, (y.from + y.to) / 2);
  for (const Axis::Tick& tick : y.ticks) {
    canvas.line(fmt::format("M{:.1f} {:.1f}H{:.1f}", left, y.at(tick.value), canvas.right),
                tick.value == 0 ? colours::faint : colours::rule);
    canvas.text(left - 0.4 * canvas.em, y.at(tick.value), Canvas::Anchor::end, tick.label);
  }
}

void draw_x_axis(Canvas& canvas, const Axis& x) {
  const double em = canvas.em;
  double free_from = -HUGE_VAL;
  for (const Axis::Tick& tick : x.ticks) {
    canvas.line(fmt::format("M{:.1f} {:.1f}v{:.1f}", x.at(tick.value), canvas.y, 0.3 * em), colours::faint);
    const double half = canvas.width_of(tick.label) / 2;
    const double middle = std::min(x.at(tick.value), canvas.right + 0.4 * em - half);
    if (middle - half < free_from) continue;
    canvas.text(middle, canvas.y + em, Canvas::Anchor::middle, tick.label);
    free_from = middle + half + 0.4 * em;
  }
  const std::string title = canvas.abridged(x.title, canvas.right - canvas.left);
  canvas.text(std::min((x.from + x.to) / 2, canvas.right - canvas.width_of(title) / 2), canvas.y + 2.2 * em,
              Canvas::Anchor::middle, title);
  canvas.y += 2.8 * em;
}

std::string_view colour_of_curve(std::size_t index) {
  // Okabe and Ito's, which readers with any common kind of colour blindness tell apart.
  constexpr std::array<std::string_view, 7> all{colours::ink, colours::blue, colours::orange, "#009e73",
                                                "#cc79a7",    "#56b4e9",     "#d55e00"};
  return all.at(index % all.size());
}

void draw_sign(Canvas& canvas, std::size_t index, double x, double y) {
  // A circle, a square, a triangle, a diamond and a triangle on its tip.
  constexpr std::array outlines{"M-1 0a1 1 0 0 0 2 0a1 1 0 0 0-2 0z", "M-.9-.9h1.8v1.8h-1.8z", "M0-1.2l1.15 2h-2.3z",
                                "M0-1.25l1.25 1.25L0 1.25L-1.25 0z", "M0 1.2l1.15-2h-2.3z"};
  const std::string_view colour = colour_of_curve(index);
  const bool is_hollow = index % 2 == 1;
  canvas.shape(
      outlines.at(index % outlines.size()),
      fmt::format(R"svg(transform="translate({:.1f} {:.1f})scale({:.2f})" fill="{}" stroke="{}" stroke-width=".4")svg",
                  x, y, 0.26 * canvas.em, is_hollow ? "white" : colour, colour));
}

void draw_legend(Canvas& canvas, std::span<const std::string> names, double left, bool has_gaps,
                 std::size_t first_index) {
  const double em = canvas.em;
  double x = left;
  const auto add = [&](std::string_view whole_name) {
    const std::string name = canvas.abridged(whole_name, canvas.right - left - 2 * em);
    if (x > left && x + 1.9 * em + canvas.width_of(name) > canvas.right) {
      x = left;
      canvas.y += 1.25 * em;
    }
    canvas.text(x + 1.9 * em, canvas.y + 0.6 * em, Canvas::Anchor::start, name);
    return std::exchange(x, x + canvas.width_of(name) + 2.8 * em);
  };
  for (std::size_t index = first_index; index < first_index + names.size(); ++index) {
    const double start = add(names[index - first_index]);
    canvas.line(fmt::format("M{:.1f} {:.1f}h{:.1f}", start, canvas.y + 0.6 * em, 1.6 * em), colour_of_curve(index), 1);
    draw_sign(canvas, index, start + 0.8 * em, canvas.y + 0.6 * em);
  }
  if (has_gaps) {
    const double start = add("gap");
    draw_gap(canvas, start, start + 1.6 * em, canvas.y + 0.15 * em, 0.9 * em);
  }
  if (x > left) canvas.y += 1.4 * em;
}

void draw_gap(Canvas& canvas, double from, double to, double top, double height) {
  canvas.shape(fmt::format("M{:.1f} {:.1f}H{:.1f}", from, top + height / 2, to),
               fmt::format(R"(stroke="{}" stroke-opacity=".6" stroke-width="{:.2f}" stroke-dasharray=".6 1.6")",
                           colours::red, height),
               "gap");
}

}  // namespace powermeter
