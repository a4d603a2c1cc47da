#include "analysis/sweep_plot.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "drivers/core/text.hpp"

namespace powermeter {
namespace {

constexpr double left = 70;
constexpr double right = 700;
constexpr std::string_view blue = "#2563a8";
constexpr std::string_view red = "#c0392b";
constexpr std::string_view grey = "#555";

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    escaped += letter == '&' ? "&amp;" : letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : std::string(1, letter);
  }
  return escaped;
}

std::string label(double x, double y, std::string_view anchor, std::string_view text, std::string_view colour = grey) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="{}">{}</text>)"
                     "\n",
                     x, y, anchor, colour, text);
}

/// A bar chart from zero, with a bar for each result.
class Panel {
 public:
  Panel(double top, double bottom, double largest, std::size_t bars)
      : top_(top), bottom_(bottom), slot_((right - left) / static_cast<double>(bars)) {
    largest = std::max(largest, 1e-6);
    const double decade = std::pow(10, std::floor(std::log10(largest)));
    tick_ = decade * (largest / decade > 5 ? 2 : largest / decade > 2 ? 1 : 0.5);
    ticks_ = static_cast<int>(std::ceil(largest * 1.05 / tick_));
  }

  [[nodiscard]] double x(std::size_t bar) const { return left + (static_cast<double>(bar) + 0.5) * slot_; }
  [[nodiscard]] double y(double value) const { return bottom_ - (bottom_ - top_) * value / (ticks_ * tick_); }

  [[nodiscard]] std::string grid(std::string_view title) const {
    std::string svg = label(left, top_ - 12, "start", title, "#111");
    for (int tick = 0; tick <= ticks_; ++tick) {
      svg += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#ddd"/>)"
                         "\n",
                         left, y(tick * tick_), right);
      svg += label(left - 8, y(tick * tick_) + 4, "end", fmt::format("{:g}", tick * tick_));
    }
    return svg;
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

  std::string svg =
      fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 500" width="720" height="500" )"
                  R"(font-family="sans-serif" font-size="12">)"
                  "\n"
                  R"(<rect width="720" height="500" fill="white"/>)"
                  "\n"
                  R"(<text x="{}" y="28" font-size="16" font-weight="bold">{}</text>)"
                  "\n",
                  left, escape(title));
  svg += rate.grid("Frames a second") + cpu.grid("CPU, % of a core");
  svg += label(right, 58, "end", "orange: the nominal limit of the line; red: frames were lost");
  for (std::size_t index = 0; index < results.size(); ++index) {
    const ProbeResult& result = results[index];
    svg += rate.bar(index, result.lines, result.frames_per_second, result.totals.gaps > 0 ? red : blue);
    svg += rate.mark(index, result.limit_frames_per_second);
    svg += label(rate.x(index), rate.y(std::max(result.frames_per_second, result.limit_frames_per_second)) - 6,
                 "middle", fmt::format("{:.{}f}", result.frames_per_second, result.frames_per_second < 100 ? 1 : 0));
    svg += cpu.bar(index, result.lines, 100 * result.cpu_share, blue);
  }
  return svg + label((left + right) / 2, 488, "middle", "Lines read", "#111") + "</svg>\n";
}

}  // namespace powermeter
