#include "analysis/render/html_page.hpp"

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr std::string_view page_start = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 Liberation Sans, Arial, Helvetica, sans-serif; color: #111; background: white; }
body { max-width: 920px; margin: 24px auto; padding: 0 12px; }
h1, h2, p, dd { overflow-wrap: anywhere; }
h1 { font-size: 1.5em; margin: 0 0 0.5em; }
h2 { font-size: 1.1em; margin: 1.5em 0 0.4em; break-after: avoid; }
p { margin: 0.5em 0; }
dl { display: flex; flex-wrap: wrap; gap: 0.4em 2.2em; margin: 0; }
dt, .remark, footer, thead { color: #555; }
dd { margin: 0; }
dl > :first-child { flex-basis: 100%; }
dd b { font-size: 1.2em; font-weight: normal; }
dl > :first-child b { font-size: 2em; }
.warning, .sound, .verdict { padding: 0.4em 0.8em; border-left: 4px solid; }
.warning { background: #fff4dc; border-color: #c77700; }
.sound { background: #e9f5ef; border-color: #007a58; }
.verdict { background: #e8f2f9; border-color: #0072b2; }
figure { margin: 0.5em 0; break-inside: avoid; }
svg { display: block; width: 100%; height: auto; }
figure svg + svg { display: none; max-width: 460px; }
.table { overflow-x: auto; }
/* A shadow shows that there is more to the right, so that a figure which is cut is not taken for a whole one. */
.table { background: linear-gradient(to left, white 50%, transparent) right / 5em 100% no-repeat local,
  linear-gradient(to left, #555, transparent) right / 2.2em 100% no-repeat; }
.wide { font-size: 0.8em; }
td span { white-space: nowrap; }
table { border-spacing: 0; font-size: 0.93em; font-variant-numeric: tabular-nums; }
tr { break-inside: avoid; }
th, td { padding: 0.2em 0.45em; text-align: right; vertical-align: top; white-space: nowrap; border-bottom: 1px solid #e4e4e4; }
th:first-child, .words { text-align: left; white-space: pre-wrap; }
.long { min-width: 7em; overflow-wrap: anywhere; }
th:first-child { position: sticky; left: 0; background: white; padding-left: 0; max-width: 36vw; }
tbody th { font-weight: normal; }
footer { font-size: 0.85em; margin-top: 2em; }
@media screen and (max-width: 700px) {
  figure svg { display: none; }
  figure svg + svg { display: block; }
}
@page { margin: 14mm 12mm; }
@media print {
  body { font-size: 9.5pt; margin: 0; padding: 0; }
  .table { overflow: visible; background: none; }
  table, .wide { font-size: 7.5pt; }
  th, td { padding: 0.2em 0.3em; }
  th:first-child { position: static; }
  .long { min-width: 5em; }
}
</style>
)";

std::string html_row(const ResultTable& table, const std::vector<std::string>& row, bool is_header) {
  std::string html = "<tr>";
  for (std::size_t column = 0; column < row.size(); ++column) {
    // Only words may be broken, and never a figure or a date.
    const bool is_words = column == 0 || table.columns_of_words.contains(column);
    const std::string_view style = !is_words                 ? ""
                                   : row[column].size() > 25 ? R"( class="words long")"
                                                             : R"( class="words")";
    const bool breaks_at_hyphen =
        is_words && column > 0 && row[column].size() <= 25 && row[column].find('-') != std::string::npos;
    const auto unbroken = [](std::string_view word) { return "<span>" + escape_markup(word) + "</span>"; };
    html += fmt::format("<{0}{1}>{2}</{0}>", is_header || column == 0 ? "th" : "td", style,
                        breaks_at_hyphen ? join(split(row[column], ' '), " ", unbroken) : escape_markup(row[column]));
  }
  return html + "</tr>\n";
}

}  // namespace

HtmlPage::HtmlPage(const std::string& title)
    : html_(fmt::format("{0}<title>{1}</title>\n</head>\n<body>\n<h1>{1}</h1>\n", page_start, escape_markup(title))) {}

void HtmlPage::heading(std::string_view text) {
  if (!text.empty()) html_ += "<h2>" + escape_markup(text) + "</h2>\n";
}

void HtmlPage::paragraph(std::string_view text, std::string_view style) {
  if (!text.empty()) html_ += fmt::format("<p class=\"{}\">{}</p>\n", style, escape_markup(text));
}

void HtmlPage::table(const ResultTable& table) {
  heading(table.title);
  if (table.header.empty()) {
    html_ += "<dl>\n";
    for (const std::vector<std::string>& row : table.rows) {
      const std::string_view text = row.back();
      const std::size_t end = std::min({text.find(','), text.find("  ("), text.size()});
      html_ += fmt::format("<div><dt>{}</dt><dd><b>{}</b>{}</dd></div>\n", escape_markup(row.front()),
                           escape_markup(text.substr(0, end)), escape_markup(text.substr(end)));
    }
    html_ += "</dl>\n";
  } else {
    html_ += fmt::format("<div class=\"table\"><table{}>\n<thead>{}</thead>\n",
                         table.header.size() > 8 ? R"( class="wide")" : "", html_row(table, table.header, true));
    for (const std::vector<std::string>& row : table.rows) html_ += html_row(table, row, false);
    html_ += "</table></div>\n";
  }
  for (const std::string& remark : table.remarks) paragraph(remark);
}

void HtmlPage::picture(const std::function<std::string(const Sheet&)>& draw) {
  const std::string wide = draw({.width = 640, .font = 9.5});
  if (!wide.empty()) html_ += "<figure>\n" + wide + draw({.width = 270, .font = 8.5}) + "</figure>\n";
}

std::string HtmlPage::finish() const {
  return html_ + "<footer>Made by powermeter " POWERMETER_VERSION "</footer>\n</body>\n</html>\n";
}

}  // namespace powermeter
