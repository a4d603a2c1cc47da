#include "drivers/base/csv_record.hpp"

#include <algorithm>

#include "drivers/base/text.hpp"

namespace powermeter {

std::optional<std::vector<std::string>> take_record(std::string_view& text, char separator) {
  std::vector<std::string> cells(1);
  bool is_quoted = false;
  bool is_blank = true;
  std::size_t at = 0;
  for (; at < text.size() && (is_quoted || text[at] != '\n'); ++at) {
    const char letter = text[at];
    if (letter == '"' && is_quoted && text.substr(at + 1).starts_with('"')) {
      cells.back() += text[at++];
    } else if (letter == '"' && (is_quoted || is_blank)) {
      is_quoted = !is_quoted;
      is_blank = false;
    } else if (letter == separator && !is_quoted && cells.size() < most_cells_in_a_record) {
      cells.emplace_back();
      is_blank = true;
    } else {
      cells.back() += letter;
      is_blank = is_blank && letter == ' ';
    }
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  if (is_quoted) return std::nullopt;
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

bool is_comment_cell(std::string_view cell) {
  const bool may_be_error = cell.ends_with('!') || cell.ends_with('?') || cell.starts_with("#N/") || cell == "#NV" ||
                            (cell.size() > 2 && cell.find_first_not_of('#') == std::string_view::npos);
  return cell.starts_with('#') && (!may_be_error || cell.find(' ') != std::string_view::npos);
}

bool is_comment(std::string_view line) {
  line = trim(line);
  if (!line.starts_with('#')) return false;
  const std::string_view cell = line.substr(0, line.find_first_of(",;\t|"));
  return is_comment_cell(cell) || line.find_first_of("0123456789", cell.size()) == std::string_view::npos;
}

bool may_group_thousands(std::string_view cell, char mark) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  const std::size_t at = cell.find(mark);
  return at >= 1 && at <= 3 && cell.size() == at + 4 && cell.front() != '0';
}

std::string with_decimal_point(std::string cell) {
  std::replace(cell.begin(), cell.end(), ',', '.');
  return cell;
}

std::optional<CsvHeader> as_header(std::string_view line, std::string_view key) {
  for (const char separator : {',', ';', '\t', '|'}) {
    std::string_view record = line;
    std::vector<std::string> cells = take_record(record, separator).value_or(std::vector<std::string>{});
    const auto is_key = [&](const std::string& cell) { return to_key(cell) == key; };
    if (cells.size() < 2 || std::none_of(cells.begin(), cells.end(), is_key)) continue;
    if (!is_comment(line) || cells.front() == "#") return CsvHeader{separator, std::move(cells)};
  }
  return std::nullopt;
}

}  // namespace powermeter
