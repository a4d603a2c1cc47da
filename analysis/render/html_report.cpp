#include "analysis/render/html_report.hpp"

#include <fmt/core.h>

#include "analysis/render/power_plot.hpp"
#include "analysis/render/svg.hpp"
#include "analysis/render/tables.hpp"
#include "analysis/results/method.hpp"

namespace powermeter {
namespace {

constexpr std::string_view page_start = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 sans-serif; color: #111; background: white; max-width: 960px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 22px; overflow-wrap: anywhere; }
h1, h2, .table, .warning, .remark, footer { margin-left: 6.7%; }
h2 { font-size: 16px; margin-top: 1.5em; margin-bottom: 0.4em; }
svg { display: block; max-width: 100%; height: auto; margin-top: 1em; }
.table { overflow-x: auto; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2em 1em 0.2em 0; text-align: right; white-space: nowrap; border-bottom: 1px solid #e4e4e4; }
th:first-child, .headline td, .prose tr > :last-child { text-align: left; }
tbody th { font-weight: normal; white-space: pre-wrap; overflow-wrap: anywhere; min-width: 8em; }
.prose { font-size: 11px; }
.prose table { font-size: inherit; }
.prose th, .prose td { padding-right: 0.6em; }
.prose tbody th { min-width: 4em; }
.prose td:last-child { white-space: normal; min-width: 8em; }
.warning { background: #fff4dc; border-left: 4px solid #e08a00; padding: 0.4em 0.8em; overflow-wrap: anywhere; }
footer { color: #555; font-size: 13px; margin-top: 2em; }
</style>
)";

std::string html_table(const ResultTable& table) {
  std::string html = fmt::format("<div class=\"table{}\"><table>\n", table.header.empty()  ? " headline"
                                                                     : table.ends_in_prose ? " prose"
                                                                                           : "");
  if (!table.header.empty()) {
    html += "<thead><tr>";
    for (const std::string& cell : table.header) html += "<th>" + svg::escape(cell) + "</th>";
    html += "</tr></thead>\n";
  }
  for (const std::vector<std::string>& row : table.rows) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &cell == row.data() ? "th" : "td", svg::escape(cell));
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

}  // namespace

std::string html_report(const Results& results, const Timeline& timeline) {
  std::string html = fmt::format("{0}<title>Energy of {1}</title>\n</head>\n<body>\n<h1>Energy of {1}</h1>\n",
                                 page_start, svg::escape(results.series.front().name));
  for (const Warning& warning : results.warnings)
    html += (warning.is_note() ? "<p class=\"remark\">" : "<p class=\"warning\">Warning: ") +
            svg::escape(warning.text) + "</p>\n";
  for (const ResultTable& table : result_tables(results, true)) {
    using Kind = ResultTable::Kind;
    if (table.kind == Kind::lines && !timeline.traces.empty())
      html += power_svg("Power over time", results, timeline) + energy_svg(results);
    const bool is_titled =
        table.kind == Kind::headline ? results.has_runs || is_simulated(results.method) : !table.title.empty();
    if (is_titled) {
      html += "<h2>" + svg::escape(table.title) + "</h2>\n";
    } else if (table.kind != Kind::headline) {
      html += fmt::format("<h2>{}</h2>\n", table.kind == Kind::lines      ? "Lines"
                                           : table.kind == Kind::sections ? "Sections"
                                                                          : "Percentiles");
    }
    html += html_table(table);
    for (const std::string& remark : table.remarks) html += "<p class=\"remark\">" + svg::escape(remark) + "</p>\n";
  }
  html += "<p class=\"remark\">" + svg::escape(describe_method(results.method)) + "</p>\n";
  return html + "<footer>Made by powermeter " POWERMETER_VERSION "</footer>\n</body>\n</html>\n";
}

}  // namespace powermeter
