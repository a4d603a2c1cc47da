#include "drivers/core/lines.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/core/text.hpp"
#include "drivers/core/text_table.hpp"

namespace powermeter {
namespace {

constexpr std::size_t largest_table_bytes = std::size_t{1} << 20U;
constexpr std::size_t longest_name_bytes = 200;
constexpr double most_watts = 1e8;

std::string lines_of(const Device& device) {
  return fmt::format("the {} has {}", device.title,
                     device.line_count == 1 ? "only line 0" : fmt::format("lines 0 to {}", device.line_count - 1));
}

bool has_sane_range(const Calibration& calibration, const Device& device) {
  return std::fabs(calibration.watts(0)) < most_watts && std::fabs(calibration.watts(device.max_count)) < most_watts;
}

Calibration read_calibration(const TextTable& table, const TextTable::Row& row, const Device& device) {
  const std::size_t voltage = table.column("voltage");
  const std::size_t slope = table.column("slope");
  const std::optional<std::size_t> in_counts = table.find_column("offset_counts");
  const std::optional<std::size_t> in_amperes = in_counts ? table.find_column("offset") : table.column("offset");

  Calibration calibration{.volts = table.number(row, voltage), .counts_per_ampere = table.number(row, slope)};
  if (calibration.volts == 0) table.fail(row, voltage, "a voltage of 0 would make every reading 0 W");
  if (calibration.counts_per_ampere == 0) table.fail(row, slope, "the slope, in counts per ampere, cannot be 0");

  const bool uses_counts = in_counts && (!in_amperes || !row.cells[*in_counts].empty());
  if (uses_counts && in_amperes && !row.cells[*in_amperes].empty()) {
    table.fail(row, *in_counts, "give either offset or offset_counts, not both");
  }
  const std::size_t offset = uses_counts ? in_counts.value_or(0) : in_amperes.value_or(0);
  const double given = table.number(row, offset);
  calibration.offset_amperes = uses_counts ? given / calibration.counts_per_ampere : given;
  const double zero_count = uses_counts ? given : given * calibration.counts_per_ampere;
  if (zero_count < 0 || zero_count > device.max_count) {
    table.fail(
        row, offset,
        fmt::format("{} puts 0 W at {:.0f} counts, outside 0 to {}{}", row.cells[offset], zero_count, device.max_count,
                    uses_counts ? ""
                                : "; offset is in amperes, so if this is in counts, as pmlib has it, "
                                  "call the column offset_counts"));
  }
  if (uses_counts && !is_usual_zero(given, device) && is_usual_zero(given * calibration.counts_per_ampere, device)) {
    table.fail(row, offset,
               fmt::format("{} looks like amperes, not counts; if so, call the column offset", row.cells[offset]));
  }
  if (!has_sane_range(calibration, device)) {
    table.fail(row, slope, "with this slope and voltage, full scale is over 100 MW");
  }
  return calibration;
}

std::optional<int> parse_line_number(std::string_view text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0) return std::nullopt;
  return number;
}

}  // namespace

std::vector<Line> parse_calibration(std::string_view bytes, const std::string& source, const Device& device) {
  const TextTable table(bytes, source, "line",
                        device.sends_counts() ? "a calibration table has the columns line,name,voltage,slope,offset"
                                              : "a table for this meter has the columns line,name");
  const std::size_t line_column = table.column("line");
  const std::optional<std::size_t> name_column = table.find_column("name");
  // A meter that knows its own calibration can do with names alone.
  const bool has_numbers = table.find_column("voltage") || table.find_column("slope") || table.find_column("offset") ||
                           table.find_column("offset_counts");
  const bool calibrates = device.sends_counts() && (has_numbers || !device.describes_itself());

  std::vector<Line> lines;
  std::vector<std::size_t> row_of_line(static_cast<std::size_t>(device.line_count));
  for (const TextTable::Row& row : table.rows()) {
    const double number = table.number(row, line_column);
    if (number != std::floor(number) || number < 0 || number >= device.line_count) {
      table.fail(row, line_column, fmt::format("there is no line {}; {}", row.cells[line_column], lines_of(device)));
    }
    if (const std::size_t earlier = std::exchange(row_of_line[static_cast<std::size_t>(number)], row.number)) {
      table.fail(row, line_column, fmt::format("line {} is also in row {}", number, earlier));
    }
    Line line{static_cast<int>(number), std::string(name_column ? without_formula_guard(row.cells[*name_column]) : ""),
              std::nullopt};
    if (line.name.size() > longest_name_bytes) {
      table.fail(row, name_column.value_or(0), fmt::format("a name can have at most {} bytes", longest_name_bytes));
    }
    // A header stays one line, whatever a spreadsheet cell held.
    std::replace_if(
        line.name.begin(), line.name.end(), [](unsigned char letter) { return letter < ' ' || letter == 0x7F; }, ' ');
    if (calibrates) line.calibration = read_calibration(table, row, device);
    lines.push_back(std::move(line));
  }
  if (lines.empty()) throw InputError(source + " has a header but no rows");
  std::sort(lines.begin(), lines.end(), [](const Line& a, const Line& b) { return a.number < b.number; });
  return lines;
}

std::vector<Line> load_calibration(const std::string& path, const Device& device) {
  return parse_calibration(read_file(path, largest_table_bytes), path, device);
}

std::string format_calibration(const std::vector<Line>& table, const Device& device) {
  std::string text = device.sends_counts() ? "line,name,voltage,slope,offset_counts\n" : "line,name\n";
  for (const Line& line : table) {
    text += fmt::format("{},{}", line.number, csv_cell(line.name));
    if (const std::optional<Calibration>& sensor = line.calibration) {
      text += fmt::format(",{},{},{:.13g}", sensor->volts, sensor->counts_per_ampere,
                          sensor->offset_amperes * sensor->counts_per_ampere);
    }
    text += '\n';
  }
  return text;
}

std::optional<std::string> describe_oddity(const Line& line, const Device& device) {
  if (!line.calibration || device.usual_slope == 0) return std::nullopt;
  const double slope = line.calibration->counts_per_ampere;
  const double zero_count = line.calibration->offset_amperes * slope;
  if (slope < device.usual_slope / 1.5 || slope > device.usual_slope * 1.5) {
    return fmt::format("{} has a slope of {:g} counts per ampere, where known boards have about {:g}", line.name, slope,
                       device.usual_slope);
  }
  if (is_usual_zero(zero_count, device)) return std::nullopt;
  return fmt::format("{} has no load at {:.0f} counts, where known boards have about {:g}", line.name, zero_count,
                     device.usual_zero_count);
}

bool is_usual_zero(double count, const Device& device) {
  return device.usual_zero_count == 0 || std::fabs(count - device.usual_zero_count) < device.usual_zero_count / 4;
}

bool is_usable(const Line& line, const Device& device) {
  return line.number >= 0 && line.number < device.line_count && line.name.size() <= longest_name_bytes &&
         (line.calibration ? device.sends_counts() && has_sane_range(*line.calibration, device)
                           : !device.sends_counts() || device.describes_itself());
}

std::vector<Line> lay_over(const std::vector<Line>& table, std::vector<Line> own) {
  for (const Line& row : table) {
    const auto place =
        std::find_if(own.begin(), own.end(), [&](const Line& line) { return line.number == row.number; });
    Line& line = place != own.end() ? *place : own.emplace_back(row);
    if (!row.name.empty()) line.name = row.name;
    if (row.calibration) line.calibration = row.calibration;
  }
  return own;
}

std::vector<Line> name_lines(const std::vector<Line>& table, const Device& device) {
  std::vector<Line> lines(static_cast<std::size_t>(device.line_count));
  for (const Line& line : table) lines[static_cast<std::size_t>(line.number)] = line;
  for (int number = 0; Line & line : lines) {
    line.number = number++;
    if (line.name.empty()) line.name = fmt::format("line{}", line.number);
  }
  // Adding a number can make a new clash, as between "cpu" twice and "cpu_1".
  for (bool renamed = true; renamed;) {
    std::multiset<std::string> taken{"sum", "time"};
    for (const Line& line : lines) taken.insert(line.name);
    renamed = false;
    for (Line& line : lines) {
      if (taken.count(line.name) == 1 && to_lower(line.name) != "sum") continue;
      line.name += fmt::format("_{}", line.number);
      renamed = true;
    }
  }
  return lines;
}

std::optional<LineRange> parse_line_range(std::string_view text) {
  const std::vector<std::string_view> ends = split(text, '-');
  const std::optional<int> first = parse_line_number(ends.front());
  const std::optional<int> last = parse_line_number(ends.back());
  if (!first || !last || ends.size() > 2) return std::nullopt;
  return LineRange{*first, *last};
}

std::vector<int> parse_line_list(std::string_view list, const std::vector<Line>& table, const Device& device) {
  const std::vector<Line> named = name_lines(table, device);
  std::set<int> picked;
  const auto pick_by_name = [&](std::string_view name) {
    bool found = false;
    for (const auto* lines : {&table, &named}) {
      for (const Line& line : *lines) {
        if (name.empty() || line.name != name) continue;
        picked.insert(line.number);
        found = true;
      }
    }
    return found;
  };
  // A name may hold commas.
  if (list.find(',') != std::string_view::npos && pick_by_name(list)) return {picked.begin(), picked.end()};

  for (const std::string_view item : split(list, ',')) {
    const std::optional<LineRange> range = parse_line_range(item);
    if (!range) {
      if (pick_by_name(item)) continue;
      std::string names;
      for (const Line& line : table) names += line.name.empty() ? "" : fmt::format(", '{}'", line.name);
      throw InputError(fmt::format("--lines: there is no line '{}'; {}{}", printable(item), lines_of(device), names));
    }
    if (range->first > range->last) throw InputError(fmt::format("--lines: the range {} runs backwards", item));
    if (range->last >= device.line_count) {
      throw InputError(fmt::format("--lines: there is no line {}; {}", range->last, lines_of(device)));
    }
    for (int number = range->first; number <= range->last; ++number) picked.insert(number);
  }
  return {picked.begin(), picked.end()};
}

std::string format_line_list(const std::vector<int>& numbers) {
  std::string list;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    list += fmt::format("{}{}", list.empty() ? "" : ",", numbers[first]);
    if (last > first) list += fmt::format("-{}", numbers[last]);
  }
  return list;
}

std::vector<int> numbers_of(const std::vector<Line>& lines) {
  std::vector<int> numbers(lines.size());
  std::transform(lines.begin(), lines.end(), numbers.begin(), [](const Line& line) { return line.number; });
  return numbers;
}

}  // namespace powermeter
