#include "analysis/render/tables.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "analysis/logs/time_spec.hpp"
#include "analysis/render/latex.hpp"
#include "analysis/render/uncertain.hpp"
#include "analysis/render/verdict_formats.hpp"
#include "analysis/results/method.hpp"
#include "analysis/results/quality_warnings.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

using Kind = ResultTable::Kind;
using TableRow = std::vector<std::string>;

std::string shown(std::string_view name) {
  return printable(name, 256);
}

ResultTable headline_table(const Results& results, const Series& series, const Summary& summary) {
  ResultTable table{Kind::headline, shown(series.name)};
  if (series.runs.size() > 1) table.title += fmt::format(": means of {} runs, with 95% intervals", series.runs.size());
  if (is_simulated(results.method)) table.title += " (simulated)";
  const auto amount = [&](double value) {
    return rounded_for(value, value * relative_reach(summary, in_joules), decimals_for(value));
  };
  const auto add = [&](const char* name, Measure measure, std::string_view unit) {
    std::string text = fmt::format("{} {}", mean_with_reach(summary, measure), unit);
    if (const std::optional<Estimate>& estimate = summary.estimates[measure]) {
      const double reach = estimate->interval().high - estimate->mean;
      const auto show = [&](double value) { return rounded_for(value, reach, decimals_for(estimate->mean)); };
      text += fmt::format("  (deviation {}, from {} to {}{})", show(estimate->deviation), show(estimate->least),
                          show(estimate->most), text.starts_with("about") ? "; too scattered for an interval" : "");
    }
    table.rows.push_back({name, text});
  };
  const LineFigures& total = summary.mean.total;
  add("Energy", in_joules, "J");
  if (std::isnan(total.joules)) table.rows.back().back() = "no total, since the lines below may overlap";
  if (total.joules >= 3.6e5 && series.runs.size() == 1)
    table.rows.back().back() += ", or " + format_amount(total.joules / 3.6e6) + " kWh";
  if (results.idle) {
    add("Net energy", in_net_joules, "J");
    table.rows.push_back({"Idle", fmt::format("{} W over {} s, standard error {}", format_amount(total.idle_watts),
                                              format_amount(results.idle->figures.seconds),
                                              fixed(std::sqrt(results.idle->of_watts.value)))});
  }
  add("Time", in_seconds, "s");
  if (series.command.empty()) table.rows.back().back() += ", from " + format_time(series.runs.front().span.from);
  table.rows.push_back(
      {"Power", amount(total.mean_watts) + " W mean" +
                    (std::isnan(total.peak_watts) ? "" : ", " + amount(total.peak_watts) + " W peak")});
  table.rows.push_back({"Energy x delay", amount(summary.energy_delay) + " J s"});
  if (std::isnan(total.joules)) table.rows.rbegin()[0].back() = table.rows.rbegin()[1].back() = "-";
  if (total.coverage < 1) table.rows.push_back({"Coverage", describe_coverage(total)});
  return table;
}

/// Each line, each meter's subtotal, and the total.
std::vector<std::pair<std::string, const LineFigures*>> named_tallies(const Results& results, const Figures& figures) {
  const std::vector<std::string> names = full_line_names(results.meters);
  std::vector<std::pair<std::string, const LineFigures*>> tallies;
  auto name = names.begin();
  for (std::size_t index = 0; const MeterFigures& meter : figures.meters) {
    const MeterNames& own = results.meters[index++];
    for (std::size_t at = 0; at < meter.lines.size(); ++at) {
      const std::string inside = own.places.empty() ? "" : own.places[at].inside;
      tallies.emplace_back(shown(*name++) + (inside.empty() ? "" : " (in " + shown(inside) + ")"), &meter.lines[at]);
    }
    if (figures.meters.size() > 1 && meter.lines.size() > 1)
      tallies.emplace_back(shown(own.meter) + " subtotal", &meter.sum);
  }
  if (names.size() > 1) tallies.emplace_back("Total", &figures.total);
  return tallies;
}

void add_line_figures_row(ResultTable& table, TableRow row, const LineFigures& figures, bool has_idle,
                          bool has_coverage, double reach) {
  const auto show = [&](double value) { return rounded_for(value, std::fabs(value) * reach, 3); };
  const auto add = [&](const char* title, std::string cell) {
    if (table.rows.empty()) table.header.emplace_back(title);
    row.push_back(std::move(cell));
  };
  add("Joules", show(figures.joules));
  if (has_idle) add("Net joules", rounded_for(figures.net_joules, std::fabs(figures.joules) * reach, 3));
  add("Mean W", show(figures.mean_watts));
  add("Peak W", show(figures.peak_watts));
  if (has_coverage) add("Coverage", figures.is_column ? format_coverage(figures.coverage) : "-");
  if (has_coverage) add("Estimated", format_share(figures.estimated));
  table.rows.push_back(std::move(row));
}

void add_detail_tables(std::vector<ResultTable>& tables, const Results& results, const Summary& summary,
                       bool with_percentiles) {
  const double reach = relative_reach(summary, in_joules);
  const bool is_mean = summary.estimates[in_seconds].has_value();
  ResultTable lines{Kind::lines, "", {"Line"}};
  ResultTable percentiles{Kind::percentiles, "", {"Percentile, W"}};
  for (int percent = 0; percent <= 100; percent += 10) percentiles.header.push_back(std::to_string(percent));
  for (const auto& [name, figures] : named_tallies(results, summary.mean)) {
    add_line_figures_row(lines, {name}, *figures, results.idle.has_value(), summary.mean.total.coverage < 1, reach);
    if (!figures->percentiles) continue;
    TableRow& row = percentiles.rows.emplace_back(TableRow{name});
    for (const double watts : *figures->percentiles) row.push_back(rounded_for(watts, std::fabs(watts) * reach, 3));
  }
  tables.push_back(std::move(lines));
  if (with_percentiles && !percentiles.rows.empty()) tables.push_back(std::move(percentiles));

  ResultTable sections{Kind::sections, "", {"Section", is_mean ? "Count in all" : "Count", "Seconds"}};
  const bool is_any_short =
      std::any_of(summary.sections.begin(), summary.sections.end(),
                  [](const SectionFigures& section) { return section.figures.total.coverage < 1; });
  for (const SectionFigures& section : summary.sections) {
    add_line_figures_row(
        sections,
        {shown(section.name), std::to_string(section.count),
         rounded_for(section.figures.seconds, section.figures.seconds * relative_reach(summary, in_seconds), 3)},
        section.figures.total, results.idle.has_value(), is_any_short, reach);
  }
  if (!sections.rows.empty()) tables.push_back(std::move(sections));
}

ResultTable comparison_table(const Results& results, const std::vector<Summary>& summaries) {
  ResultTable table{Kind::comparison, "Compared with the first", {"Command", "Runs", "Seconds", "Joules", "Ratio"}};
  if (is_simulated(results.method)) table.title += " (simulated)";
  if (results.idle) table.header.insert(table.header.end(), {"Net joules", "Net ratio"});
  for (std::size_t index = 0; index < summaries.size(); ++index) {
    const Series& series = results.series[index];
    const Summary& summary = summaries[index];
    TableRow& row = table.rows.emplace_back(
        TableRow{shown(series.name), std::to_string(series.runs.size()), mean_with_reach(summary, in_seconds)});
    for (const Measure measure : {in_joules, in_net_joules}) {
      if (row.size() == table.header.size()) break;
      row.insert(row.end(),
                 {mean_with_reach(summary, measure), index == 0 ? "1" : ratio_with_interval(summary.ratios[measure])});
    }
    if (index > 0)
      table.remarks.push_back(
          describe_ratio(series.name, "'" + printable(results.series.front().name) + "'", summary.ratios[in_joules]));
    if (const Ratio& net = summary.ratios[in_net_joules];
        results.idle && index > 0 && !net.value && summary.ratios[in_joules].value)
      table.remarks.push_back(fmt::format("Its net joules are not compared, as {}.", net.withheld));
  }
  return table;
}

std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("\\`*_[]<>|&#~$!").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

}  // namespace

std::vector<ResultTable> result_tables(const Results& results, bool with_percentiles) {
  const std::vector<Summary> summaries = summarise(results);
  std::vector<ResultTable> tables;
  for (std::size_t index = 0; index < summaries.size(); ++index) {
    tables.push_back(headline_table(results, results.series[index], summaries[index]));
    add_detail_tables(tables, results, summaries[index], with_percentiles);
  }
  if (summaries.size() > 1) tables.push_back(comparison_table(results, summaries));
  for (ResultTable& table : results.verdict ? verdict_tables(*results.verdict) : std::vector<ResultTable>())
    tables.push_back(std::move(table));
  return tables;
}

std::string results_latex(const Results& results) {
  const std::vector<Summary> summaries = summarise(results);
  ResultTable table = comparison_table(results, summaries);
  const bool has_intervals = std::any_of(summaries.begin(), summaries.end(), [](const Summary& summary) {
    return summary.estimates[in_seconds].has_value();
  });
  table.title = fmt::format("{}{}{}", is_simulated(results.method) ? "Simulated time and energy" : "Time and energy",
                            has_intervals ? ", as means with 95% intervals" : "",
                            summaries.size() > 1 ? ". Ratios are to the first row." : ".");
  // A lone command has no ratios.
  for (std::size_t column = table.header.size(); summaries.size() == 1 && column > 4; column -= 2) {
    table.header.erase(table.header.begin() + static_cast<std::ptrdiff_t>(column) - 1);
    table.rows.front().erase(table.rows.front().begin() + static_cast<std::ptrdiff_t>(column) - 1);
  }
  if (const std::string method = describe_method(results.method); !method.empty()) table.remarks.push_back(method);
  for (const Warning& warning : results.warnings)
    table.remarks.push_back((warning.is_note() ? "" : "Warning: ") + warning.text);
  return latex_table(table, table.remarks);
}

std::string results_text(const Results& results, bool with_percentiles) {
  const std::string method = with_percentiles ? describe_method(results.method) : "";
  return tables_text(result_tables(results, with_percentiles), results.warnings) +
         (method.empty() ? "" : "\n" + method + "\n");
}

std::string tables_text(std::vector<ResultTable> tables, std::span<const Warning> warnings) {
  std::string text;
  for (ResultTable& table : tables) {
    if (!text.empty()) text += '\n';
    if (!table.title.empty()) text += table.title + '\n';
    if (!table.header.empty()) table.rows.insert(table.rows.begin(), table.header);
    text += format_columns(table.rows,
                           {.indent = 2, .has_numbers = !table.header.empty(), .ends_in_prose = table.ends_in_prose});
    if (!table.remarks.empty()) text += '\n';
    for (const std::string& remark : table.remarks) text += "  " + remark + '\n';
  }
  for (const char* before = "\n"; const Warning& warning : warnings) {
    if (warning.is_note()) text += std::exchange(before, "") + warning.text + ".\n";
  }
  return text;
}

std::string results_markdown(const Results& results, bool with_percentiles) {
  std::string text;
  const auto add_row = [&](const TableRow& row) {
    for (const std::string& cell : row) text += "| " + markdown_text(cell) + ' ';
    text += "|\n";
  };
  for (const ResultTable& table : result_tables(results, with_percentiles)) {
    if (!table.title.empty()) text += "## " + markdown_text(table.title) + "\n\n";
    add_row(table.header.empty() ? TableRow{"Figure", "Value"} : table.header);
    text += "|---|";
    for (std::size_t column = 1; column < table.rows.front().size(); ++column)
      text += table.header.empty() ? "---|" : "--:|";
    text += '\n';
    for (const TableRow& row : table.rows) add_row(row);
    text += '\n';
    for (const std::string& remark : table.remarks) text += markdown_text(remark) + "\n\n";
  }
  if (const std::string method = describe_method(results.method); !method.empty())
    text += markdown_text(method) + "\n\n";
  for (const Warning& warning : results.warnings)
    text += (warning.is_note() ? "" : "**Warning:** ") + markdown_text(warning.text) + "\n\n";
  text.pop_back();
  return text;
}

}  // namespace powermeter
