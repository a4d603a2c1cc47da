#include "drivers/base/text_table.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/csv_record.hpp"
#include "drivers/base/text.hpp"
#include "drivers/base/text_decoder.hpp"

namespace powermeter {
namespace {

constexpr std::ptrdiff_t most_table_rows = 5'000'000;
constexpr std::size_t most_table_cells = 20'000'000;

}  // namespace

TextTable::TextTable(std::string_view bytes, std::string source, std::string_view key, std::string_view layout)
    : source_(std::move(source)), layout_(layout) {
  const std::string text = decode_text(bytes, source_);
  if (std::count(text.begin(), text.end(), '\n') > most_table_rows)
    throw InputError(source_ + " has more than the limit of 5,000,000 rows, empty ones included");
  std::string_view rest = text;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    std::optional<CsvHeader> header = as_header(line, key);
    if (!header) continue;
    std::transform(header->cells.begin(), header->cells.end(), header->cells.begin(), to_key);
    separator_ = header->separator;
    header_ = {number, std::move(header->cells)};
    if (columns().size() > 256) throw InputError(fmt::format("{} has more than the limit of 256 columns", source_));
    read_rows(rest, number + 1);
    return;
  }
  throw InputError(fmt::format("{} has no header row with a column '{}'; {}", source_, key, layout_));
}

void TextTable::read_rows(std::string_view text, std::size_t first_number) {
  std::size_t cell_count = 0;
  for (std::size_t number = first_number; !text.empty();) {
    const std::string_view from = text;
    const std::string_view line = text.substr(0, text.find('\n'));
    Row row{number, {}};
    if (is_comment(line)) {
      text.remove_prefix(std::min(line.size() + 1, text.size()));
    } else if (auto cells = take_record(text, separator_)) {
      row.cells = std::move(*cells);
    } else {
      throw InputError(fmt::format("{}, row {}: a quotation mark is never closed", source_, number));
    }
    number += static_cast<std::size_t>(std::count(from.begin(), from.end() - text.size(), '\n'));
    cell_count += std::max(row.cells.size(), columns().size());
    if (cell_count > most_table_cells)
      throw InputError(source_ + " has more than the limit of 20,000,000 cells, empty ones included");

    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (row.cells.empty() || is_comment_cell(row.cells.front())) continue;
    std::size_t named = columns().size();
    while (columns()[named - 1].empty()) --named;
    if (row.cells.size() > named && !row.cells[named].starts_with('#')) {
      throw InputError(fmt::format("{}, row {}: {} cells under {} columns; put quotes around a cell that holds '{}'",
                                   source_, row.number, row.cells.size(), named, separator_));
    }
    row.cells.resize(columns().size());
    for (const std::string& cell : row.cells) {
      if (!parse_number(with_decimal_point(cell))) continue;
      has_decimal_commas_ |= cell.find(',') != std::string::npos && !may_group_thousands(cell, ',');
      has_decimal_points_ |= cell.find('.') != std::string::npos && !may_group_thousands(cell, '.');
    }
    rows_.push_back(std::move(row));
  }
}

std::optional<std::size_t> TextTable::find_column(std::string_view name) const {
  const auto found = std::find(columns().begin(), columns().end(), name);
  if (found == columns().end()) return std::nullopt;
  if (std::count(found, columns().end(), name) > 1) {
    throw InputError(fmt::format("{}, row {}: there are two columns '{}'", source_, header_.number, name));
  }
  return static_cast<std::size_t>(found - columns().begin());
}

std::size_t TextTable::column(std::string_view name) const {
  if (const std::optional<std::size_t> found = find_column(name)) return *found;
  throw InputError(fmt::format("{}, row {}: there is no column '{}'; {}", source_, header_.number, name, layout_));
}

double TextTable::number(const Row& row, std::size_t column) const {
  const std::string& cell = row.cells[column];
  if (cell.empty()) fail(row, column, "the number is missing");
  const std::optional<double> value = parse_number(with_decimal_point(cell));
  if (!value) fail(row, column, fmt::format("'{}' is not a finite number", printable(cell)));

  const bool commas_are_decimal = has_decimal_commas_ || (separator_ == ';' && !has_decimal_points_);
  const bool points_are_decimal = has_decimal_points_ || !has_decimal_commas_;
  if ((may_group_thousands(cell, ',') && !commas_are_decimal) ||
      (may_group_thousands(cell, '.') && !points_are_decimal)) {
    fail(row, column, fmt::format("'{}' could be a fraction or thousands; use one decimal mark throughout", cell));
  }
  return *value;
}

void TextTable::fail(const Row& row, std::size_t column, std::string_view problem) const {
  throw InputError(fmt::format("{}, row {}, column '{}': {}", source_, row.number, columns()[column], problem));
}

}  // namespace powermeter
