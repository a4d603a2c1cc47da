#include "analysis/logs/tables/tool_formats.hpp"

#include <algorithm>

#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

std::vector<std::string> titles_in(std::string_view line, char separator) {
  std::vector<std::string> titles;
  for (const std::string_view cell : split_row(line, separator).value_or(TextCells{}))
    titles.emplace_back(content_of(cell));
  return titles;
}

bool has_title(const std::vector<std::string>& titles, std::string_view title) {
  return std::count(titles.begin(), titles.end(), title) > 0;
}

/// Each value follows its name: Time,DATE,Watts,1579.0,... and then Ch1,Watts,574.4,... for each channel.
std::optional<TableHeader> as_ptdaemon(std::string_view line, std::string_view /*next_line*/) {
  const std::vector<std::string> cells = titles_in(line, ',');
  if (cells.size() < 4 || cells[0] != "Time" || cells[2] != "Watts" || !WrittenDate::scan(cells[1]))
    return std::nullopt;
  TableHeader header{',', std::vector<std::string>(cells.size()), "SPEC PTDaemon", true};
  header.titles[1] = "Time";
  header.titles[3] = "Watts";
  // The first Watts are the sum of these.
  for (std::size_t at = 4; at + 2 < cells.size(); ++at) {
    if (cells[at].starts_with("Ch") && cells[at + 1] == "Watts")
      header.titles[at + 2] = header.usual_watts.emplace_back(cells[at]) + " [W]";
  }
  header.date_order = DateOrder::month_first;
  header.no_value = -1;
  header.is_reading = [](const TextCells& row) { return row.size() < 3 || content_of(row[2]) == "Watts"; };
  return header;
}

std::optional<TableHeader> as_turbostat(std::string_view line, std::string_view /*next_line*/) {
  TableHeader header{'\t', titles_in(line, '\t'), "turbostat"};
  if (header.titles.size() < 2 || !has_title(header.titles, "PkgWatt")) return std::nullopt;
  if (!has_title(header.titles, "Time_Of_Day_Seconds"))
    throw InputError("turbostat has written no times; run it with --enable Time_Of_Day_Seconds");
  // Cores and graphics lie inside the package, and memory does not.
  header.usual_watts = {"PkgWatt"};
  if (has_title(header.titles, "RAMWatt")) header.usual_watts.emplace_back("RAMWatt");
  const auto names_a_part = [](const std::string& title) {
    return title == "Package" || title == "Core" || title == "CPU";
  };
  const auto part = std::find_if(header.titles.begin(), header.titles.end(), names_a_part);
  if (part == header.titles.end()) return header;
  header.is_reading = [at = static_cast<std::size_t>(part - header.titles.begin())](const TextCells& row) {
    return at < row.size() && content_of(row[at]) == "-";
  };
  return header;
}

std::optional<TableHeader> as_yokotool(std::string_view line, std::string_view /*next_line*/) {
  TableHeader header{',', titles_in(line, ','), "yokotool"};
  const std::vector<std::string> items{"T",  "P",  "I",  "V",   "S",   "Q", "Phi",    "Lambda", "Fv",
                                       "Fi", "Wh", "Ah", "Whp", "Whm", "J", "Vrange", "Irange"};
  const auto known = std::count_if(header.titles.begin(), header.titles.end(),
                                   [&](const std::string& title) { return has_title(items, title); });
  if (!has_title(header.titles, "T") || !has_title(header.titles, "P") || 2 * known <= std::ssize(header.titles))
    return std::nullopt;
  *std::find(header.titles.begin(), header.titles.end(), "P") += " [W]";
  return header;
}

/// Its header has no units, so only its rows tell it from any table with spaces: they have three decimals throughout.
std::optional<TableHeader> as_pmt(std::string_view line, std::string_view next_line) {
  TableHeader header{' ', titles_in(line, ' '), "PMT"};
  const std::vector<std::string> row = titles_in(next_line, ' ');
  const auto has_three_decimals = [](const std::string& cell) {
    return cell.size() > 4 && cell[cell.size() - 4] == '.' && parse_number(cell);
  };
  if (row.size() < 2 || row.size() != header.titles.size() || header.titles.front() != "timestamp" ||
      !std::all_of(row.begin(), row.end(), has_three_decimals))
    return std::nullopt;
  for (std::string& title : std::span(header.titles).subspan(1)) {
    const auto is_a = [&](std::initializer_list<std::string_view> kinds) {
      return std::any_of(kinds.begin(), kinds.end(), [&](std::string_view kind) { return title.starts_with(kind); });
    };
    if (is_a({"package", "dram", "gpu_instant", "gpu_average", "device"})) header.usual_watts.push_back(title);
    if (is_a({"package", "dram", "gpu_", "device", "module_", "core", "uncore", "psys"})) title += " [W]";
  }
  header.marker_in = [](std::string_view text) {
    const std::size_t label = std::min(text.find('"'), text.size());
    return text.starts_with("M ") ? std::optional<std::string>(content_of(text.substr(label))) : std::nullopt;
  };
  return header;
}

}  // namespace

std::optional<TableHeader> as_tool_header(std::string_view line, std::string_view next_line) {
  for (const auto as_format : {as_ptdaemon, as_turbostat, as_yokotool, as_pmt}) {
    if (std::optional<TableHeader> header = as_format(line, next_line)) return header;
  }
  return std::nullopt;
}

}  // namespace powermeter
