#include "analysis/render/tables.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "analysis/logs/time_spec.hpp"
#include "analysis/render/verdict_formats.hpp"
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

/// Such as "4210.3 +/- 35.1".
std::string with_reach(const Summary& summary, Measure measure) {
  const double mean = amount_of(summary.mean, measure);
  const std::optional<Estimate>& estimate = summary.estimates[measure];
  if (!estimate) return format_amount(mean);
  return format_amount(mean) + " +/- " + fixed(estimate->interval().high - estimate->mean, decimals_for(mean));
}

ResultTable headline_table(const Results& results, const Series& series, const Summary& summary) {
  ResultTable table{Kind::headline, shown(series.name)};
  if (series.runs.size() > 1) table.title += fmt::format(": means of {} runs, with 95% intervals", series.runs.size());
  const auto add = [&](const char* name, Measure measure, std::string_view unit) {
    std::string text = fmt::format("{} {}", with_reach(summary, measure), unit);
    if (const std::optional<Estimate>& estimate = summary.estimates[measure]) {
      const int decimals = decimals_for(estimate->mean);
      text += fmt::format("  (deviation {}, from {} to {})", fixed(estimate->deviation, decimals),
                          fixed(estimate->least, decimals), fixed(estimate->most, decimals));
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
      {"Power", format_amount(total.mean_watts) + " W mean" +
                    (std::isnan(total.peak_watts) ? "" : ", " + format_amount(total.peak_watts) + " W peak")});
  table.rows.push_back({"Energy x delay", format_amount(summary.energy_delay) + " J s"});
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
                          bool has_coverage) {
  const auto add = [&](const char* title, std::string cell) {
    if (table.rows.empty()) table.header.emplace_back(title);
    row.push_back(std::move(cell));
  };
  add("Joules", fixed(figures.joules));
  if (has_idle) add("Net joules", fixed(figures.net_joules));
  add("Mean W", fixed(figures.mean_watts));
  add("Peak W", fixed(figures.peak_watts));
  if (has_coverage) add("Coverage", figures.is_column ? format_coverage(figures.coverage) : "-");
  if (has_coverage) add("Estimated", format_share(figures.estimated));
  table.rows.push_back(std::move(row));
}

void add_detail_tables(std::vector<ResultTable>& tables, const Results& results, const Summary& summary,
                       bool with_percentiles) {
  const bool is_mean = summary.estimates[in_seconds].has_value();
  ResultTable lines{Kind::lines, "", {"Line"}};
  ResultTable percentiles{Kind::percentiles, "", {"Percentile, W"}};
  for (int percent = 0; percent <= 100; percent += 10) percentiles.header.push_back(std::to_string(percent));
  for (const auto& [name, figures] : named_tallies(results, summary.mean)) {
    add_line_figures_row(lines, {name}, *figures, results.idle.has_value(), summary.mean.total.coverage < 1);
    if (!figures->percentiles) continue;
    TableRow& row = percentiles.rows.emplace_back(TableRow{name});
    for (const double watts : *figures->percentiles) row.push_back(fixed(watts));
  }
  tables.push_back(std::move(lines));
  if (with_percentiles && !percentiles.rows.empty()) tables.push_back(std::move(percentiles));

  ResultTable sections{Kind::sections, "", {"Section", is_mean ? "Count in all" : "Count", "Seconds"}};
  const bool is_any_short =
      std::any_of(summary.sections.begin(), summary.sections.end(),
                  [](const SectionFigures& section) { return section.figures.total.coverage < 1; });
  for (const SectionFigures& section : summary.sections) {
    add_line_figures_row(sections, {shown(section.name), std::to_string(section.count), fixed(section.figures.seconds)},
                         section.figures.total, results.idle.has_value(), is_any_short);
  }
  if (!sections.rows.empty()) tables.push_back(std::move(sections));
}

std::string ratio_cell(const std::optional<Ratio>& ratio) {
  if (!ratio) return "-";
  if (!ratio->interval) return fixed(ratio->value);
  return fmt::format("{:.3f} ({:.3f} to {:.3f})", ratio->value, ratio->interval->low, ratio->interval->high);
}

std::string verdict(const std::string& name, const std::string& first, const Ratio& ratio) {
  const std::string claim =
      fmt::format("'{}' took {:.1f}% {} energy than '{}'", printable(name), 100 * std::fabs(ratio.value - 1),
                  ratio.value < 1 ? "less" : "more", printable(first));
  if (!ratio.interval) return claim + "; it takes more --runs to tell that from chance.";
  const Interval& range = *ratio.interval;
  return fmt::format("{} ({:+.1f}% to {:+.1f}%){}.", claim, 100 * (range.low - 1), 100 * (range.high - 1),
                     range.low <= 1 && range.high >= 1 ? ", which may be chance" : "");
}

ResultTable comparison_table(const Results& results, const std::vector<Summary>& summaries) {
  ResultTable table{Kind::comparison, "Compared with the first", {"Command", "Runs", "Seconds", "Joules", "Ratio"}};
  if (results.idle) table.header.insert(table.header.end(), {"Net joules", "Net ratio"});
  for (std::size_t index = 0; index < summaries.size(); ++index) {
    const Series& series = results.series[index];
    const Summary& summary = summaries[index];
    TableRow& row = table.rows.emplace_back(
        TableRow{shown(series.name), std::to_string(series.runs.size()), with_reach(summary, in_seconds)});
    for (const Measure measure : {in_joules, in_net_joules}) {
      if (row.size() == table.header.size()) break;
      row.insert(row.end(), {with_reach(summary, measure), index == 0 ? "1" : ratio_cell(summary.ratios[measure])});
    }
    if (const std::optional<Ratio>& ratio = summary.ratios[in_joules]) {
      table.remarks.push_back(verdict(series.name, results.series.front().name, *ratio));
    } else if (!summary.mean.has_no_holes()) {
      table.remarks.push_back(
          fmt::format("The joules of '{}' are not compared, as its coverage is short.", printable(series.name)));
    }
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

std::string results_text(const Results& results, bool with_percentiles) {
  return tables_text(result_tables(results, with_percentiles), results.warnings);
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
  for (const Warning& warning : results.warnings)
    text += (warning.is_note() ? "" : "**Warning:** ") + markdown_text(warning.text) + "\n\n";
  text.pop_back();
  return text;
}

}  // namespace powermeter
