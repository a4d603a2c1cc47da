// Apart from lines.cpp, which the libraries in users' jobs link, since reading a table needs ICU.

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/file.hpp"
#include "drivers/base/text.hpp"
#include "drivers/base/text_table.hpp"
#include "drivers/calibration/lines.hpp"

namespace powermeter {
namespace {

constexpr std::size_t largest_table_bytes = std::size_t{1} << 20U;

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
    Line line{static_cast<int>(number), name_column ? without_formula_guard(row.cells[*name_column]) : "",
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

}  // namespace powermeter
