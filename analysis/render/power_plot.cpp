#include "analysis/render/power_plot.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "analysis/logs/time_spec.hpp"
#include "analysis/render/svg.hpp"
#include "analysis/results/method.hpp"
#include "analysis/results/quality_warnings.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr double plot_width = 960;
constexpr double plot_left = 64;
constexpr double plot_right = 936;
constexpr double letter_width = 7;
constexpr double lane_height = 20;
constexpr std::size_t most_lanes = 5;

constexpr std::array<std::string_view, 16> line_colours{
    "#2563a8", "#e08a00", "#1f9168", "#b8469a", "#56b4e9", "#8c5a2b", "#7a5fd0", "#8fa31e",
    "#12355b", "#f2c14e", "#6fd1b0", "#f09ac8", "#0e8a9c", "#c9a27e", "#b7a8f0", "#777777"};
constexpr std::array<std::string_view, 5> section_colours{"#d5e4f5", "#fbe5bf", "#cfebdf", "#eed5e8", "#e4e4e4"};

constexpr std::array<std::string_view, 1> finding_colours{"#ffd75e"};

std::vector<Sections::Section> job_lanes(const check::Verdict& verdict) {
  std::vector<Sections::Section> lanes;
  for (const check::Subject& job : verdict.subjects) lanes.push_back({"job " + job.facts.id, {job.span}});
  return lanes;
}

/// One that many lines have at the same time is drawn once.
std::vector<Sections::Section> finding_lanes(const check::Verdict& verdict) {
  std::vector<Sections::Section> lanes;
  for (const check::Subject& subject : verdict.subjects) {
    std::map<std::size_t, std::size_t> last_of_rule;
    for (const check::Finding& finding : subject.findings) {
      const std::string rule = (verdict.has_jobs ? subject.facts.id + ", " : "") + verdict.rules[finding.rule].name;
      const auto [last, is_first] = last_of_rule.emplace(finding.rule, lanes.size());
      if (!is_first && lanes[last->second].spans[0].to > finding.span.from) {
        Sections::Section& lane = lanes[last->second];
        lane = {rule + ": several",
                {{std::min(lane.spans[0].from, finding.span.from), std::max(lane.spans[0].to, finding.span.to)}}};
        continue;
      }
      last->second = lanes.size();
      lanes.push_back({rule + ": " + join(finding.lines, ","), {finding.span}});
    }
  }
  return lanes;
}

struct Curve {
  std::string name;
  std::string_view colour;
  std::vector<std::vector<PlotTrace::Point>> strokes;
};

std::string_view colour_of(std::size_t line) {
  return line_colours[line % line_colours.size()];
}

double text_width(std::string_view text) {
  return letter_width * static_cast<double>(width_of(text));
}

/// Names tend to differ at their ends, so the middle goes.
std::string abridged(std::string_view name, std::size_t letters) {
  std::string text = printable(name, 1024);
  std::vector<std::size_t> starts;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (width_of(std::string_view(text).substr(at, 1)) > 0) starts.push_back(at);
  }
  if (starts.size() <= letters) return text;
  return letters < 6
             ? ""
             : text.substr(0, starts[(letters - 1) / 2]) + "…" + text.substr(starts[starts.size() - letters / 2]);
}

std::string box(double x, double y, double width, double height, std::string_view style, std::string_view tip = {}) {
  return fmt::format("<rect x=\"{:.1f}\" y=\"{:.1f}\" width=\"{:.1f}\" height=\"{:.1f}\" {}{}\n", x, y, width, height,
                     style, tip.empty() ? "/>" : "><title>" + svg::escape(tip) + "</title></rect>");
}

std::string fill(std::string_view colour) {
  return fmt::format("fill=\"{}\"", colour);
}

/// Draws from the top down.
class PowerPlot {
 public:
  PowerPlot(const Timeline& timeline, const std::vector<Event>& markers)
      : timeline_(timeline), seconds_(seconds_between(timeline.span.from, timeline.span.to)) {
    for (const Event& marker : markers) {
      if (marker.time >= timeline.span.from && marker.time <= timeline.span.to) markers_.push_back(marker);
    }
    unit_ = seconds_ > 5 * 86400.0  ? Unit{"Days", 86400}
            : seconds_ > 5 * 3600.0 ? Unit{"Hours", 3600}
            : seconds_ > 600        ? Unit{"Minutes", 60}
                                    : Unit{"Seconds", 1};
  }

  void add_caption(std::string_view text) { drawn_ += svg::label(plot_left, 48, "start", text); }

  /// `colours` are taken in turn.
  void add_lanes(const std::vector<Sections::Section>& sections, std::span<const std::string_view> colours) {
    std::vector<std::pair<Span, std::size_t>> spans;
    for (std::size_t index = 0; index < sections.size(); ++index) {
      for (const Span& span : clip(sections[index].spans, timeline_.span)) spans.emplace_back(span, index);
    }
    std::stable_sort(spans.begin(), spans.end(),
                     [](const auto& a, const auto& b) { return a.first.from < b.first.from; });
    std::vector<Time> busy_until;
    std::size_t without_lane = 0;
    std::array<double, most_lanes> drawn_until{};
    for (const auto& entry : spans) {
      const Span& span = entry.first;
      const auto is_free = [&](Time until) { return until <= span.from; };
      const auto lane =
          static_cast<std::size_t>(std::find_if(busy_until.begin(), busy_until.end(), is_free) - busy_until.begin());
      if (lane == most_lanes) {
        ++without_lane;
        continue;
      }
      busy_until.resize(std::max(busy_until.size(), lane + 1));
      busy_until[lane] = span.to;
      if (x(span.to) <= drawn_until[lane]) continue;
      const double width = std::max(x(span.to) - x(span.from), 1.0);
      drawn_until[lane] = x(span.from) + width;
      const std::string& name = sections[entry.second].name;
      const double top = y_ + lane_height * static_cast<double>(lane);
      drawn_ += box(x(span.from), top, width, lane_height - 3,
                    fill(colours[entry.second % colours.size()]) + R"( stroke="#999" stroke-width="0.5")", name);
      const std::string label = abridged(name, static_cast<std::size_t>(std::max(width - 2, 0.0) / letter_width));
      if (!label.empty()) drawn_ += svg::label(x(span.from) + width / 2, top + 13, "middle", label, svg::black);
    }
    y_ += lane_height * static_cast<double>(busy_until.size());
    if (without_lane == 0) return;
    drawn_ += svg::label(plot_left, y_ + 10, "start", fmt::format("No room for {} more", without_lane));
    y_ += 16;
  }

  void add_marker_labels() {
    double free_from = 0;
    for (const Event& marker : markers_) {
      const std::string name = abridged(marker.message, 24);
      const double from = std::min(x(marker.time), plot_right - text_width(name));
      if (from < free_from) continue;
      drawn_ += svg::label(from, y_ + 12, "start", name, svg::black);
      free_from = from + text_width(name) + 6;
    }
    if (!markers_.empty()) y_ += 16;
  }

  void add_panel(const std::vector<Curve>& curves, double height) {
    double least = 0;
    double most = 1e-3;
    for (const Curve& curve : curves) {
      for (const auto& stroke : curve.strokes) {
        for (const PlotTrace::Point& point : stroke) {
          least = std::min(least, point.watts);
          most = std::max(most, point.watts);
        }
      }
    }
    const double step = svg::round_step(most - least, 5);
    // The noise of an idle line need not cost a whole step.
    const double low = least > -step / 4 ? least : std::floor(least / step) * step;
    const double high = std::ceil(most * 1.01 / step) * step;
    const double top = y_ + 6;
    const auto y = [&](double watts) { return top + height * (high - watts) / (high - low); };

    for (auto tick = std::llround(std::ceil(low / step - 1e-9)); tick <= std::llround(high / step); ++tick) {
      const double watts = static_cast<double>(tick) * step;
      drawn_ += fmt::format("<path d=\"M{} {:.1f}H{}\" stroke=\"{}\"/>\n", plot_left, y(watts), plot_right,
                            tick == 0 ? "#999" : "#e4e4e4");
      drawn_ += svg::label(plot_left - 6, y(watts) + 4, "end", fmt::format("{:g} W", watts));
    }
    add_gaps_and_markers(top, height);
    for (const Curve& curve : curves) {
      std::string path;
      for (const auto& stroke : curve.strokes) {
        // In steps, since a value stands for the time before it.
        path += fmt::format("M{:.1f} {:.1f}", x(stroke.front().time), y(stroke.front().watts));
        for (const PlotTrace::Point& point : std::span(stroke).subspan(1))
          path += fmt::format("V{:.1f}H{:.1f}", y(point.watts), x(point.time));
      }
      drawn_ += fmt::format(R"(<path d="{}" fill="none" stroke="{}" stroke-width="1.2" stroke-linejoin="round" )"
                            "stroke-linecap=\"round\"><title>{}</title></path>\n",
                            path, curve.colour, svg::escape(curve.name));
    }
    y_ = top + height;
    add_time_ticks();
    add_legend(curves);
  }

  std::string finish(std::string_view title) {
    const std::string axis = fmt::format("{} after {}", unit_.name, format_time(timeline_.span.from));
    drawn_ += svg::label((plot_left + plot_right) / 2, y_ + 8, "middle", axis, svg::black);
    return svg::picture(plot_width, y_ + 22, title, plot_left, drawn_);
  }

 private:
  struct Unit {
    std::string_view name;
    double seconds = 1;
  };

  [[nodiscard]] double x(Time time) const {
    return plot_left +
           (plot_right - plot_left) * std::clamp(seconds_between(timeline_.span.from, time) / seconds_, 0.0, 1.0);
  }

  /// By whole pixels, so that a million of them cost no more than a few.
  void add_gaps_and_markers(double top, double height) {
    std::vector<bool> is_gap(static_cast<std::size_t>(plot_width));
    for (const Span& gap : timeline_.gaps) {
      std::fill(is_gap.begin() + std::lround(x(gap.from)),
                is_gap.begin() + std::lround(std::max(x(gap.to), x(gap.from) + 2)), true);
    }
    for (auto from = is_gap.begin(); (from = std::find(from, is_gap.end(), true)) != is_gap.end();) {
      const auto to = std::find(from, is_gap.end(), false);
      drawn_ += box(static_cast<double>(from - is_gap.begin()), top, static_cast<double>(to - from), height, gap_style,
                    "gap");
      from = to;
    }
    for (double free_from = 0; const Event& marker : markers_) {
      if (x(marker.time) < free_from) continue;
      free_from = x(marker.time) + 2;
      drawn_ += fmt::format(
          "<path d=\"M{:.1f} {:.1f}v{}\" stroke=\"#777\" stroke-dasharray=\"3 3\"><title>{}</title></path>\n",
          x(marker.time), top - 6, height + 6, svg::escape(marker.message));
    }
  }

  void add_time_ticks() {
    const double range = seconds_ / unit_.seconds;
    const double step = svg::round_step(range, 12);
    for (int tick = 0; tick * step <= range * (1 + 1e-9); ++tick) {
      const double at = plot_left + (plot_right - plot_left) * tick * step / range;
      drawn_ += fmt::format("<path d=\"M{:.1f} {:.1f}v4\" stroke=\"#999\"/>\n", at, y_);
      drawn_ += svg::label(at, y_ + 17, "middle", fmt::format("{:g}", tick * step));
    }
    y_ += 26;
  }

  void add_legend(const std::vector<Curve>& curves) {
    double at = plot_left;
    const auto add = [&](const std::string& name, std::string_view style) {
      if (at + 18 + text_width(name) > plot_right) {
        at = plot_left;
        y_ += 18;
      }
      drawn_ += box(at, y_, 12, 12, style) + svg::label(at + 17, y_ + 10, "start", name, svg::black);
      at += text_width(name) + 32;
    };
    for (const Curve& curve : curves) add(abridged(curve.name, 40), fill(curve.colour));
    if (!timeline_.gaps.empty()) add("gap", gap_style);
    y_ += 26;
  }

  static constexpr std::string_view gap_style = R"(fill="#c0392b" fill-opacity="0.2")";

  const Timeline& timeline_;
  std::vector<Event> markers_;
  double seconds_;
  Unit unit_;
  double y_ = 62;
  std::string drawn_;
};

}  // namespace

std::string power_svg(std::string_view title, const Results& results, const Timeline& timeline) {
  const Measurement& run = results.series.front().runs.front();
  const std::vector<std::string> names = full_line_names(results.meters);
  std::vector<Curve> sums;
  std::vector<Curve> lines;
  for (const PlotTrace& trace : timeline.traces) {
    const bool is_alone = timeline.traces.size() == 1;
    const MeterNames& meter = results.meters[static_cast<std::size_t>(&trace - timeline.traces.data())];
    if (meter.has_sum() && (is_alone ? meter.summed_lines() > 1 : names.size() > timeline.traces.size())) {
      sums.push_back({is_alone ? "Total" : meter.meter + " subtotal",
                      sums.empty() ? svg::black : colour_of(line_colours.size() - sums.size() % line_colours.size()),
                      trace.strokes(trace.lines())});
    }
    for (std::size_t line = 0; line < trace.lines(); ++line) {
      lines.push_back({names[lines.size()], colour_of(lines.size()), trace.strokes(line)});
    }
  }

  const LineFigures& total = run.figures.total;
  PowerPlot plot(timeline, run.markers);
  plot.add_caption(std::isnan(total.joules)
                       ? format_amount(run.figures.seconds) +
                             " s. Its lines may overlap, so it is not known how many J it used, or W on average"
                       : fmt::format("{} J in {} s, {} W on average{}", format_amount(total.joules),
                                     format_amount(run.figures.seconds), format_amount(total.mean_watts),
                                     total.coverage < 1 ? "; coverage " + describe_coverage(total) : ""));
  plot.add_lanes(timeline.sections, section_colours);
  if (results.verdict) {
    if (results.verdict->has_jobs) plot.add_lanes(job_lanes(*results.verdict), section_colours);
    plot.add_lanes(finding_lanes(*results.verdict), finding_colours);
  }
  plot.add_marker_labels();
  if (!sums.empty()) plot.add_panel(sums, 170);
  plot.add_panel(lines, sums.empty() ? 300 : 200);
  return plot.finish(std::string(title) + (is_simulated(results.method) ? " (simulated)" : ""));
}

std::string energy_svg(const Results& results) {
  const std::vector<std::string> names = full_line_names(results.meters);
  std::vector<double> joules;
  for (const MeterFigures& meter : results.series.front().runs.front().figures.meters) {
    for (const LineFigures& line : meter.lines) joules.push_back(line.joules);
  }
  double start = plot_left;
  for (const std::string& name : names) start = std::max(start, plot_left + text_width(abridged(name, 30)) + 8);
  const double least = std::min(*std::min_element(joules.begin(), joules.end()), 0.0);
  const double most = std::max(*std::max_element(joules.begin(), joules.end()), 1e-9);
  const auto x = [&](double value) { return start + (plot_right - 90 - start) * (value - least) / (most - least); };

  std::string drawn;
  double y = 44;
  for (std::size_t line = 0; line < names.size(); ++line, y += 22) {
    const double from = x(std::min(joules[line], 0.0));
    const double to = x(std::max(joules[line], 0.0));
    drawn += svg::label(start - 8, y + 12, "end", abridged(names[line], 30), svg::black) +
             box(from, y, to - from, 16, fill(colour_of(line))) +
             svg::label(to + 6, y + 12, "start", format_amount(joules[line]) + " J");
  }
  return svg::picture(plot_width, y + 6, "Energy by line", plot_left, drawn);
}

}  // namespace powermeter
