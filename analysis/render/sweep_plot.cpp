#include "analysis/render/sweep_plot.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "analysis/render/svg.hpp"

namespace powermeter {
namespace {

constexpr double left = 70;
constexpr double right = 700;

using svg::label;

/// A bar chart from zero, with a bar for each result.
class Panel {
 public:
  Panel(double top, double bottom, double largest, std::size_t bars)
      : top_(top), bottom_(bottom), slot_((right - left) / static_cast<double>(bars)) {
    largest = std::max(largest, 1e-6);
    tick_ = svg::round_step(largest, 5);
    ticks_ = static_cast<int>(std::ceil(largest * 1.05 / tick_));
  }

  [[nodiscard]] double x(std::size_t bar) const { return left + (static_cast<double>(bar) + 0.5) * slot_; }
  [[nodiscard]] double y(double value) const { return bottom_ - (bottom_ - top_) * value / (ticks_ * tick_); }

  [[nodiscard]] std::string grid(std::string_view title) const {
    std::string drawn = label(left, top_ - 12, "start", title, svg::black);
    for (int tick = 0; tick <= ticks_; ++tick) {
      drawn += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#ddd"/>)"
                           "\n",
                           left, y(tick * tick_), right);
      drawn += label(left - 8, y(tick * tick_) + 4, "end", fmt::format("{:g}", tick * tick_));
    }
    return drawn;
  }

  [[nodiscard]] std::string bar(std::size_t index, std::size_t lines, double value, std::string_view colour) const {
    return fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"/>)"
                       "\n",
                       x(index) - 0.3 * slot_, y(value), 0.6 * slot_, bottom_ - y(value), colour) +
           label(x(index), bottom_ + 16, "middle", std::to_string(lines));
  }

  [[nodiscard]] std::string mark(std::size_t index, double value) const {
    return fmt::format(R"(<path d="M{:.1f} {:.1f}h{:.1f}" stroke="#e69f00" stroke-width="2"/>)"
                       "\n",
                       x(index) - 0.42 * slot_, y(value), 0.84 * slot_);
  }

 private:
  double top_;
  double bottom_;
  double slot_;
  double tick_ = 1;
  int ticks_ = 1;
};

}  // namespace

std::string sweep_svg(std::string_view title, std::span<const ProbeResult> results) {
  double most_frames = 0;
  double most_percent = 0;
  for (const ProbeResult& result : results) {
    most_frames = std::max({most_frames, result.frames_per_second, result.limit_frames_per_second});
    most_percent = std::max(most_percent, 100 * result.cpu_share);
  }
  const Panel rate(70, 290, most_frames, results.size());
  const Panel cpu(350, 450, most_percent, results.size());

  std::string drawn = rate.grid("Frames a second") + cpu.grid("CPU, % of a core");
  drawn += label(right, 58, "end", "orange: the nominal limit of the line; red: frames were lost");
  for (std::size_t index = 0; index < results.size(); ++index) {
    const ProbeResult& result = results[index];
    drawn += rate.bar(index, result.lines, result.frames_per_second, result.totals.gaps > 0 ? svg::red : svg::blue);
    drawn += rate.mark(index, result.limit_frames_per_second);
    drawn += label(rate.x(index), rate.y(std::max(result.frames_per_second, result.limit_frames_per_second)) - 6,
                   "middle", fmt::format("{:.{}f}", result.frames_per_second, result.frames_per_second < 100 ? 1 : 0));
    drawn += cpu.bar(index, result.lines, 100 * result.cpu_share, svg::blue);
  }
  return svg::picture(720, 500, title, left,
                      drawn + label((left + right) / 2, 488, "middle", "Lines read", svg::black));
}

}  // namespace powermeter
