#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Reading what people type and save. Nothing here depends on the locale.

namespace powermeter {

/// Without spaces at either end, no-break spaces included.
std::string_view trim(std::string_view text);

std::string to_lower(std::string_view text);

/// Lower case, with underscores for spaces and hyphens.
std::string to_key(std::string_view text);

/// The trimmed pieces.
std::vector<std::string_view> split(std::string_view text, char separator);

/// Shortened, and with control characters spelled out, so that it is safe to quote in a message.
std::string printable(std::string_view text, std::size_t longest = 60);

/// Such as "1 frame" or "2 frames".
std::string count_of(std::uint64_t count, std::string_view noun);

/// How many characters UTF-8 text has.
std::size_t width_of(std::string_view text);

struct ColumnStyle {
  std::size_t indent = 0;
  bool has_numbers = false;    ///< All columns but the first are set to the right.
  bool ends_in_prose = false;  ///< Nor is the last.
};

/// Rows of cells, in columns.
std::string format_columns(const std::vector<std::vector<std::string>>& rows, ColumnStyle style = {});

/// For all text of users in a CSV file. It is quoted as RFC 4180 says, and gets an apostrophe wherever a spreadsheet
/// could begin a formula.
std::string csv_cell(std::string_view text);

/// Without the apostrophes that `csv_cell` has added.
std::string without_formula_guard(std::string_view cell);

/// The size of `header` at the start of `stored`, if it is there. Files of earlier releases have fewer apostrophes.
std::optional<std::size_t> match_header(std::string_view stored, std::string_view header);

/// A finite number with a decimal point.
std::optional<double> parse_number(std::string_view text);

/// Such as "10s", "250 ms" or "1h30m". A bare number is seconds. At most ten years.
std::optional<std::chrono::microseconds> parse_duration(std::string_view text);

}  // namespace powermeter
