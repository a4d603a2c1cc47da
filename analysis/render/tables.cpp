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
using NamedFigures = std::vector<std::pair<std::string, const LineFigures*>>;

std::string shown(std::string_view name) {
  return printable(name, 256);
}

ResultTable headline_table(const Results& results, const Series& series, const Summary& summary) {
  ResultTable table{Kind::headline, shown(series.name)};
  if (series.runs.size() > 1) table.title += fmt::format(": means of {} runs, with 95% intervals", series.runs.size());
  if (is_simulated(results.method)) table.title += " (simulated)";
  const auto amount = [&](double value, std::string_view unit) {
    return rounded_with_unit(value, value * relative_reach(summary, in_joules), unit);
  };
  const auto add = [&](const char* name, Measure measure) {
    std::string text = mean_with_reach(summary, measure, true);
    if (const std::optional<Estimate>& estimate = summary.estimates[measure]) {
      const double reach = estimate->interval().high - estimate->mean;
      const double factor = Prefix::of(estimate->mean, unit_of(measure)).factor;
      const auto show = [&](double value) {
        return rounded_for(value / factor, reach / factor, decimals_for(estimate->mean / factor));
      };
      text += fmt::format("  (deviation {}, from {} to {}{})", show(estimate->deviation), show(estimate->least),
                          show(estimate->most), text.starts_with("about") ? "; too scattered for an interval" : "");
    }
    table.rows.push_back({name, text});
  };
  const LineFigures& total = summary.mean.total;
  add("Energy", in_joules);
  if (std::isnan(total.joules)) table.rows.back().back() = "no total, since the lines below may overlap";
  if (total.joules >= 3.6e5 && series.runs.size() == 1)
    table.rows.back().back() += ", or " + format_amount(total.joules / 3.6e6) + " kWh";
  if (results.idle) {
    add("Net energy", in_net_joules);
    const double error = std::sqrt(results.idle->of_watts.value);
    table.rows.push_back(
        {"Idle", fmt::format("{} over {}, standard error {}", with_unit(total.idle_watts, "W"),
                             with_unit(results.idle->figures.seconds, "s"), rounded_with_unit(error, error, "W"))});
  }
  add("Time", in_seconds);
  if (series.command.empty()) table.rows.back().back() += ", from " + format_time(series.runs.front().span.from);
  table.rows.push_back(
      {"Power", amount(total.mean_watts, "W") + " mean" +
                    (std::isnan(total.peak_watts) ? "" : ", " + amount(total.peak_watts, "W") + " peak")});
  table.rows.push_back({"Energy x delay", amount(summary.energy_delay, "J s")});
  if (std::isnan(total.joules)) table.rows.rbegin()[0].back() = table.rows.rbegin()[1].back() = "-";
  for (std::size_t meter = 0; meter < results.meters.size() && total.joules > 0; ++meter) {
    const std::vector<LinePlace>& places = results.meters[meter].places;
    const double share = summary.mean.meters[meter].sum.joules / total.joules;
    if (places.empty() || std::isnan(share) || std::ranges::count(places, "", &LinePlace::inside) > 0) continue;
    table.rows.push_back(
        {"Share of " + shown(results.meters[meter].meter), fmt::format("{:.1f}% of the energy", 100 * share)});
  }
  if (total.coverage < 1) table.rows.push_back({"Coverage", describe_coverage(total)});
  return table;
}

/// Each line, each meter's subtotal, and the total.
NamedFigures named_tallies(const Results& results, const Figures& figures) {
  const std::vector<std::string> names = full_line_names(results.meters);
  NamedFigures tallies;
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

/// Goes on with the table's rows. `reach` is a share of the joules.
void add_figures_columns(ResultTable& table, const NamedFigures& all, bool has_idle, double reach) {
  const auto add = [&](std::string_view title, auto cell) {
    table.header.emplace_back(title);
    for (std::size_t row = 0; row < all.size(); ++row) table.rows[row].push_back(cell(*all[row].second));
  };
  const auto add_amounts = [&](AmountColumn column, double LineFigures::*amount, double LineFigures::*whole) {
    column.fit(all, [&](const auto& named) { return named.second->*whole; });
    add(column.header(),
        [&](const LineFigures& figures) { return column.cell(figures.*amount, std::fabs(figures.*whole) * reach); });
  };
  add_amounts({"Joules", "Energy", "J"}, &LineFigures::joules, &LineFigures::joules);
  if (has_idle) add_amounts({"Net joules", "Net energy", "J"}, &LineFigures::net_joules, &LineFigures::joules);
  add_amounts({"Mean W", "Mean", "W"}, &LineFigures::mean_watts, &LineFigures::mean_watts);
  add_amounts({"Peak W", "Peak", "W"}, &LineFigures::peak_watts, &LineFigures::peak_watts);
  if (std::none_of(all.begin(), all.end(), [](const auto& named) { return named.second->coverage < 1; })) return;
  add("Coverage",
      [](const LineFigures& figures) { return figures.is_column ? format_coverage(figures.coverage) : "-"; });
  add("Estimated", [](const LineFigures& figures) { return format_share(figures.estimated); });
}

ResultTable percentiles_table(NamedFigures all, double reach) {
  std::erase_if(all, [](const auto& named) { return !named.second->percentiles; });
  AmountColumn column{"Percentile, W", "Percentile", "W"};
  column.fit(all, [](const auto& named) { return named.second->mean_watts; });
  ResultTable table{Kind::percentiles, "", {std::string(column.header())}};
  for (const auto& [name, figures] : all) {
    table.rows.push_back({name});
    for (int decile = 0; const double watts : figures->percentiles.value())
      table.add(std::to_string(10 * decile++), column.cell(watts, std::fabs(watts) * reach));
  }
  return table;
}

void add_detail_tables(std::vector<ResultTable>& tables, const Results& results, const Summary& summary,
                       bool with_percentiles) {
  const double reach = relative_reach(summary, in_joules);
  const NamedFigures tallies = named_tallies(results, summary.mean);
  ResultTable lines{Kind::lines, "", {"Line"}};
  for (const auto& named : tallies) lines.rows.push_back({named.first});
  add_figures_columns(lines, tallies, results.idle.has_value(), reach);
  tables.push_back(std::move(lines));
  if (ResultTable percentiles = percentiles_table(tallies, reach); with_percentiles && !percentiles.rows.empty())
    tables.push_back(std::move(percentiles));

  ResultTable sections{Kind::sections, "", {"Section"}};
  AmountColumn seconds{"Seconds", "Time", "s"};
  seconds.fit(summary.sections, [](const SectionFigures& section) { return section.figures.seconds; });
  NamedFigures totals;
  for (const SectionFigures& section : summary.sections) {
    sections.rows.push_back({shown(section.name)});
    sections.add(summary.estimates[in_seconds] ? "Count in all" : "Count", std::to_string(section.count));
    sections.add(seconds, section.figures.seconds, section.figures.seconds * relative_reach(summary, in_seconds));
    totals.emplace_back(section.name, &section.figures.total);
  }
  add_figures_columns(sections, totals, results.idle.has_value(), reach);
  if (!sections.rows.empty()) tables.push_back(std::move(sections));
}

ResultTable comparison_table(const Results& results, const std::vector<Summary>& summaries) {
  const auto fitted = [&](AmountColumn column, Measure measure) {
    return column.fit(summaries, [&](const Summary& summary) { return amount_of(summary.mean, measure); });
  };
  const std::array columns{fitted({"Seconds", "Time", "s"}, in_seconds), fitted({"Joules", "Energy", "J"}, in_joules),
                           fitted({"Net joules", "Net energy", "J"}, in_joules)};
  ResultTable table{Kind::comparison, "Compared with the first", {"Command"}};
  if (is_simulated(results.method)) table.title += " (simulated)";
  for (std::size_t index = 0; index < summaries.size(); ++index) {
    const Series& series = results.series[index];
    const Summary& summary = summaries[index];
    table.rows.push_back({shown(series.name)});
    table.add("Runs", std::to_string(series.runs.size()));
    for (const Measure measure : std::span(measures).first(results.idle ? 3 : 2)) {
      table.add(columns.at(measure).header(), mean_with_reach(summary, measure, columns.at(measure).has_units));
      if (measure != in_seconds && summaries.size() > 1)
        table.add(measure == in_joules ? "Ratio" : "Net ratio",
                  index == 0 ? "1" : ratio_with_interval(summary.ratios[measure]));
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

std::string AmountColumn::cell(double value, double reach) const {
  return has_units ? rounded_with_unit(value, reach, unit)
                   : rounded_for(value, reach, decimals.value_or(decimals_for(value)));
}

void ResultTable::add(std::string_view column_title, std::string cell) {
  if (rows.size() == 1) header.emplace_back(column_title);
  rows.back().push_back(std::move(cell));
}

void ResultTable::add_words(std::string_view column_title, std::string cell) {
  columns_of_words.insert(rows.back().size());
  add(column_title, std::move(cell));
}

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
