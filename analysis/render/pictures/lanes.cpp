#include "analysis/render/pictures/lanes.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "analysis/render/verdict_formats.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/strings.hpp"

namespace powermeter {
namespace {

struct Lane {
  std::string name;
  std::vector<Span> spans;
  std::string_view colour = colours::pale_blue;
  std::vector<Span> underlined{};
  double weight = 0;
  bool is_bold = false;
};

constexpr std::string_view waste_colour = "#f6cf72";

void add_job_lanes(const check::Verdict& verdict, std::vector<Lane>& lanes) {
  for (const check::Subject& job : verdict.subjects) {
    Lane lane{name_of(verdict, job), {job.span}, "#e0e0e0"};
    for (const check::Finding& finding : job.findings) lane.underlined.push_back(finding.span);
    if (job.waste_joules > 0) {
      lane.name += fmt::format(" wastes {}: {}", with_unit(job.waste_joules, "J"), findings_in_brief(verdict, job));
      lane.colour = waste_colour;
      lane.is_bold = &job == verdict.subjects.data();
    }
    lanes.push_back(std::move(lane));
  }
}

/// One for each rule.
void add_finding_lanes(const check::Verdict& verdict, std::vector<Lane>& lanes) {
  std::map<std::size_t, std::pair<std::vector<Span>, std::set<std::string>>> by_rule;
  for (const check::Subject& subject : verdict.subjects) {
    for (const check::Finding& finding : subject.findings) {
      by_rule[finding.rule].first.push_back(finding.span);
      by_rule[finding.rule].second.insert(finding.lines.begin(), finding.lines.end());
    }
  }
  for (auto& [rule, found] : by_rule) {
    std::ranges::sort(found.first, {}, &Span::from);
    const std::string lines =
        found.second.size() > 3 ? fmt::format("{} lines", found.second.size()) : join(found.second, ", ");
    lanes.push_back({verdict.rules[rule].name + ": " + lines, std::move(found.first), waste_colour});
  }
}

std::vector<Lane> lanes_of(const Results& results, const Timeline& timeline) {
  std::vector<Lane> lanes;
  if (results.verdict) (results.verdict->has_jobs ? add_job_lanes : add_finding_lanes)(*results.verdict, lanes);
  const auto others = std::ssize(lanes);
  for (const Sections::Section& section : timeline.sections)
    lanes.push_back({.name = section.name, .spans = section.spans, .weight = total_seconds(section.spans)});
  std::ranges::stable_sort(lanes.begin() + others, lanes.end(), std::greater(), &Lane::weight);
  for (const Event& marker : results.series.front().runs.front().markers)
    lanes.push_back({marker.message, {{marker.time, marker.time}}, colours::ink});
  return lanes;
}

/// Those that fall on one spot are drawn once.
void draw_spans(Canvas& canvas, const TimeAxis& x, std::span<const Span> spans, double top, double height,
                const Lane& lane, std::string_view colour) {
  Interval drawn{};
  for (const Span& span : spans) {
    if (x.at(span.from) >= drawn.low && x.at(span.to) <= drawn.high + 0.5) continue;
    drawn = {x.at(span.from), std::max(x.at(span.to), x.at(span.from) + 1)};
    // The slit parts it from a bar that follows at once.
    canvas.box(drawn.low, top, std::max(drawn.high - drawn.low - 0.7, 1.0), height, colour, lane.name);
  }
}

}  // namespace

void draw_lanes(Canvas& canvas, const TimeAxis& x, const Results& results, const Timeline& timeline,
                std::size_t most_rows) {
  const double em = canvas.em;
  const double row_height = 1.5 * em;
  std::vector<std::vector<Interval>> rows;
  std::size_t left_out = 0;
  for (const Lane& lane : lanes_of(results, timeline)) {
    Interval taken{x.to, x.from};
    for (const Span& span : lane.spans)
      taken = {std::min(taken.low, x.at(span.from)), std::max(taken.high, x.at(span.to))};
    const double boldness = lane.is_bold ? 1.08 : 1;
    const std::string label = canvas.abridged(lane.name, (x.to - x.from - 0.6 * em) / boldness);
    // A name begins in its bar and may reach beyond it. At the right edge it stands before a short one.
    const double width = boldness * canvas.width_of(label) + 0.6 * em;
    const bool is_before = taken.low + width > x.to && taken.low - width >= x.from;
    const double start = is_before ? taken.low - width : std::min(taken.low, x.to - width);
    taken = {start, std::max(taken.high, start + width)};
    const auto is_in_the_way = [&](const Interval& other) {
      return other.low < taken.high - 0.5 && taken.low < other.high - 0.5;
    };
    auto row = std::ranges::find_if(rows, [&](const auto& any) { return std::ranges::none_of(any, is_in_the_way); });
    if (row == rows.end() && rows.size() == most_rows) {
      ++left_out;
      continue;
    }
    if (row == rows.end()) row = rows.emplace(row);
    row->push_back(taken);
    const double top = canvas.y + row_height * static_cast<double>(row - rows.begin());
    draw_spans(canvas, x, lane.spans, top, 1.3 * em, lane, lane.colour);
    draw_spans(canvas, x, lane.underlined, top + 1.15 * em, 0.2 * em, lane, colours::red);
    canvas.text(start + 0.3 * em, top + 0.6 * em, Canvas::Anchor::start, label,
                lane.is_bold ? R"(font-weight="bold")" : "");
  }
  canvas.y += row_height * static_cast<double>(rows.size());
  if (left_out == 0) return;
  canvas.text(x.from, canvas.y + 0.5 * em, Canvas::Anchor::start, fmt::format("and {} more", left_out),
              R"(fill="#555")");
  canvas.y += 1.2 * em;
}

}  // namespace powermeter
