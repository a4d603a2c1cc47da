#include "analysis/render/html_report.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "analysis/logs/time_spec.hpp"
#include "analysis/render/html_page.hpp"
#include "analysis/render/pictures/power_plot.hpp"
#include "analysis/render/pictures/result_plots.hpp"
#include "analysis/render/verdict_formats.hpp"
#include "analysis/results/method.hpp"
#include "analysis/results/quality_warnings.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_listed = 500;

void add_warnings(HtmlPage& page, const std::vector<Warning>& warnings) {
  page.heading("How far to trust it");
  if (std::ranges::all_of(warnings, &Warning::is_note))
    page.paragraph("There is no warning: the data shows no gap, and no clipped or impossible value.", "sound");
  for (const Warning& warning : warnings) {
    std::string text = warning.text + ".";
    if (text.front() >= 'a' && text.front() <= 'z') text.front() = static_cast<char>(text.front() - 'a' + 'A');
    page.paragraph(text, warning.is_note() ? "remark" : "warning");
  }
}

/// Scripts get a warning for each effect of an outage. A reader wants one for its cause.
std::vector<Warning> with_one_for_gaps(const Results& results, const Timeline& timeline) {
  std::vector<Warning> warnings = results.warnings;
  if (timeline.gaps.empty()) return warnings;
  std::erase_if(warnings, [](const Warning& warning) {
    return warning.code == "hole" || warning.code == "frames_lost" || warning.code == "short_coverage" ||
           warning.code == "estimated";
  });
  const Measurement& run = results.series.front().runs.front();
  double seconds = 0;
  for (const Timeline::Gap& gap : timeline.gaps) seconds += seconds_between(gap.span.from, gap.span.to);
  const std::string lost = run.frames_lost > 0 ? ", with about " + count_of(run.frames_lost, "frame") + " lost" : "";
  warnings.insert(
      warnings.begin(),
      {"gaps", fmt::format("the data has {} of {} in all{}. The coverage is {}. Time that is neither measured "
                           "nor estimated has no energy. The tables below give the coverage of each part",
                           count_of(timeline.gaps.size(), "gap"), with_unit(seconds, "s"), lost,
                           describe_coverage(run.figures.total))});
  return warnings;
}

void add_list(HtmlPage& page, ResultTable table, std::size_t count) {
  if (count > most_listed)
    table.remarks.push_back(fmt::format("{} more follow. --from and --to show them.", count - most_listed));
  if (count > 0) page.table(table);
}

void add_gaps_and_markers(HtmlPage& page, const Measurement& run, const Timeline& timeline) {
  const auto since_start = [&](Time time) { return fixed(seconds_between(run.span.from, time)); };
  ResultTable gaps{ResultTable::Kind::events, "Gaps", {"From", "After, s", "Length", "Frames lost"}};
  for (const Timeline::Gap& gap : std::span(timeline.gaps).first(std::min(timeline.gaps.size(), most_listed))) {
    gaps.rows.push_back({format_time(gap.span.from), since_start(gap.span.from),
                         with_unit(seconds_between(gap.span.from, gap.span.to), "s"),
                         gap.frames_lost > 0 ? std::to_string(gap.frames_lost) : "-"});
  }
  add_list(page, gaps, timeline.gaps.size());
  ResultTable markers{ResultTable::Kind::events, "Markers", {"Marker", "Time", "After, s"}};
  for (const Event& marker : std::span(run.markers).first(std::min(run.markers.size(), most_listed)))
    markers.rows.push_back({marker.message, format_time(marker.time), since_start(marker.time)});
  add_list(page, markers, run.markers.size());
}

void add_comparison(HtmlPage& page, const Results& results, const std::vector<ResultTable>& tables) {
  if (results.series.size() < 2) return;
  const auto table = std::ranges::find(tables, ResultTable::Kind::comparison, &ResultTable::kind);
  page.table(*table);
  page.picture([&](const Sheet& sheet) { return results_svg(sheet, results); });
}

/// Returns the table of those that would push the pictures too far down.
ResultTable add_first_jobs(HtmlPage& page, const check::Verdict& verdict) {
  constexpr std::ptrdiff_t most_on_top = 25;
  if (!verdict.has_jobs && verdict.subjects.size() < 2) return {};
  ResultTable first = subjects_table(verdict);
  ResultTable rest = first;
  const std::ptrdiff_t count = std::min(std::ssize(first.rows), most_on_top);
  first.rows.erase(first.rows.begin() + count, first.rows.end());
  rest.rows.erase(rest.rows.begin(), rest.rows.begin() + count);
  page.heading(std::exchange(first.title, {}));
  rest.title += ", continued";
  if (!rest.rows.empty()) first.remarks.push_back(fmt::format("{} more follow below.", rest.rows.size()));
  page.picture([&](const Sheet& sheet) { return waste_svg(sheet, verdict); });
  page.table(first);
  return rest;
}

void add_findings(HtmlPage& page, const check::Verdict& verdict, const ResultTable& further_jobs) {
  if (!further_jobs.rows.empty()) page.table(further_jobs);
  for (const ResultTable& table : verdict_tables(verdict, true)) page.table(table);
}

}  // namespace

std::string html_report(const Results& results, const Timeline& timeline, const Results* experiment) {
  using Kind = ResultTable::Kind;
  const bool is_one = results.series.size() == 1;
  HtmlPage page("Energy of " + (is_one ? results.series.front().name : count_of(results.series.size(), "command")));
  if (is_simulated(results.method)) page.paragraph("These figures are simulated.", "warning");
  std::vector<ResultTable> tables = result_tables(results, true);
  if (is_one) {
    if (!results.has_runs) tables.front().title.clear();
    page.table(tables.front());
    tables.erase(tables.begin());
  }
  if (results.verdict) page.paragraph(describe_verdict(*results.verdict), "verdict");
  add_comparison(page, results, tables);
  if (experiment != nullptr) add_comparison(page, *experiment, result_tables(*experiment, false));
  add_warnings(page, with_one_for_gaps(results, timeline));
  const ResultTable further_jobs = results.verdict ? add_first_jobs(page, *results.verdict) : ResultTable();

  if (!timeline.traces.empty()) {
    page.heading("Power over time");
    page.picture([&](const Sheet& sheet) { return power_svg(sheet, results, timeline); });
    if (full_line_names(results.meters).size() > 1) {
      page.heading("Energy by line");
      page.picture([&](const Sheet& sheet) { return energy_svg(sheet, results); });
    }
  }
  if (results.verdict) add_findings(page, *results.verdict, further_jobs);
  for (ResultTable& table : tables) {
    if (table.kind == Kind::lines) table.title = "Lines";
    if (table.kind == Kind::sections) table.title = "Sections";
    if (table.kind == Kind::percentiles) table.title = "Percentiles";
    if (table.kind < Kind::comparison) page.table(table);
  }
  if (!timeline.traces.empty()) add_gaps_and_markers(page, results.series.front().runs.front(), timeline);
  if (const std::string method = describe_method(results.method); !method.empty()) {
    page.heading("Method");
    page.paragraph(method);
  }
  return page.finish();
}

std::string html_verdict(const check::Verdict& verdict, const std::vector<Warning>& warnings) {
  HtmlPage page("Energy of " + count_of(verdict.subjects.size(), verdict.has_jobs ? "job" : "log"));
  page.paragraph(describe_verdict(verdict), "verdict");
  add_warnings(page, warnings);
  add_findings(page, verdict, add_first_jobs(page, verdict));
  return page.finish();
}

}  // namespace powermeter
