#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The pieces of CSV as people save it, for small tables and long logs alike.

namespace powermeter {

/// More than a spreadsheet has columns. It bounds the memory for a row of nothing but separators.
inline constexpr std::size_t most_cells_in_a_record = 20000;

/// Takes one RFC 4180 record, and its line end, off the front of `text`. Returns nothing if a quote is left open.
std::optional<std::vector<std::string>> take_record(std::string_view& text, char separator);

struct CsvHeader {
  char separator = ',';
  std::vector<std::string> cells;
};

/// The line's cells, if some usual separator gives it a column called `key`.
std::optional<CsvHeader> as_header(std::string_view line, std::string_view key);

/// It starts with #, and is not a spreadsheet's #REF!, #N/A or #####, in whatever language.
bool is_comment_cell(std::string_view cell);
bool is_comment(std::string_view line);

/// Whether a number could be an integer with its thousands set off by `mark`, as 1,234 could.
bool may_group_thousands(std::string_view cell, char mark);

std::string with_decimal_point(std::string cell);

}  // namespace powermeter
