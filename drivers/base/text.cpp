#include "drivers/base/text.hpp"

#include <unicode/utf8.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>

#include <fmt/core.h>

#include "drivers/base/time_span.hpp"

namespace powermeter {
namespace {

using namespace std::string_view_literals;

// ICU's macro needs none of its libraries, but narrows integers.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
bool is_valid_utf8(std::string_view text) {
  UChar32 character = 0;
  for (std::size_t at = 0; at < text.size() && character >= 0;) U8_NEXT(text, at, text.size(), character);
  return character >= 0;
}
#pragma GCC diagnostic pop

/// Numbers, and names such as "+12V", do nothing in a spreadsheet. Apostrophes in front are passed over, so that a name
/// that has its own gets one more, and is read back whole.
bool could_be_formula(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \"'"), text.size()));
  if (text.starts_with('=') || text.starts_with('@')) return true;
  if (text.size() < 2 || (text[0] != '+' && text[0] != '-') || parse_number(text)) return false;
  return text[1] < '0' || text[1] > '9' || text.find_first_of("+-*/^&%=<>:@(|!", 1) != std::string_view::npos;
}

/// A spreadsheet that is set to another separator ignores our quotes, and begins a cell after any of these.
bool may_begin_cell(std::string_view text, std::size_t at) {
  return at == 0 || ";\t\r\n"sv.find(text[at - 1]) != std::string_view::npos;
}

struct Unit {
  std::string_view name;
  double seconds;
};

constexpr std::array<Unit, 11> time_units{{{"us", 1e-6},
                                           {"ms", 1e-3},
                                           {"s", 1},
                                           {"sec", 1},
                                           {"m", 60},
                                           {"min", 60},
                                           {"h", 3600},
                                           {"d", 86400},
                                           {"w", 604800},
                                           {"y", 31536000},
                                           {"", 1}}};

}  // namespace

std::string_view trim(std::string_view text) {
  for (std::size_t size = 0; size != text.size();) {
    size = text.size();
    for (const std::string_view space : {" "sv, "\t"sv, "\n"sv, "\r"sv, "\u00A0"sv, "\u202F"sv, "\u200B"sv}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string to_key(std::string_view text) {
  std::string key = to_lower(text);
  std::replace_if(
      key.begin(), key.end(), [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return key;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (;;) {
    const std::size_t end = text.find(separator);
    pieces.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string printable(std::string_view text, std::size_t longest) {
  const bool is_utf8 = is_valid_utf8(text);
  std::string shown;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (shown.size() >= longest && (!is_utf8 || (code & 0xC0U) != 0x80)) return shown + "...";
    shown += code < 0x20 || code == 0x7F || (code > 0x7F && !is_utf8) ? fmt::format("\\x{:02X}", code)
                                                                      : std::string(1, letter);
  }
  return shown;
}

std::string count_of(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::size_t width_of(std::string_view text) {
  const auto begins_character = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80; };
  return static_cast<std::size_t>(std::count_if(text.begin(), text.end(), begins_character));
}

std::string format_columns(const std::vector<std::vector<std::string>>& rows, ColumnStyle style) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], width_of(row[column]));
  }
  std::string text;
  for (const auto& row : rows) {
    text.append(style.indent, ' ');
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::size_t room = widths[column] - width_of(row[column]);
      const bool is_prose = column == 0 || (style.ends_in_prose && column + 1 == row.size());
      const std::size_t before = style.has_numbers && !is_prose ? room : 0;
      text.append(before, ' ').append(row[column]).append(room - before + 2, ' ');
    }
    text.resize(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string csv_cell(std::string_view text) {
  std::string cell;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (may_begin_cell(text, at) && could_be_formula(text.substr(at))) cell += '\'';
    cell.append(text[at] == '"' ? 2 : 1, text[at]);
  }
  return text.find_first_of(",\"\r\n") == std::string_view::npos ? cell : fmt::format("\"{}\"", cell);
}

std::string without_formula_guard(std::string_view cell) {
  std::string text;
  for (std::size_t at = 0; at < cell.size(); ++at) {
    const bool is_guard = cell[at] == '\'' && may_begin_cell(cell, at) && could_be_formula(cell.substr(at));
    if (!is_guard) text += cell[at];
  }
  return text;
}

std::optional<std::size_t> match_header(std::string_view stored, std::string_view header) {
  std::size_t size = 0;
  for (const char letter : header) {
    if (stored.substr(size).starts_with(letter)) {
      ++size;
    } else if (letter != '\'') {
      return std::nullopt;
    }
  }
  return size;
}

std::optional<double> parse_number(std::string_view text) {
  double sign = 1;
  for (const std::string_view prefix : {"+"sv, "\u2212"sv}) {
    if (!text.starts_with(prefix) || text.substr(prefix.size()).starts_with('-')) continue;
    text.remove_prefix(prefix.size());
    sign = prefix == "+" ? 1 : -1;
    break;
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !std::isfinite(value)) return std::nullopt;
  return sign * value;
}

std::optional<std::chrono::microseconds> parse_duration(std::string_view text) {
  constexpr std::string_view digits = "0123456789.";
  text = trim(text);
  if (text.empty()) return std::nullopt;
  double seconds = 0;
  for (bool is_first = true; !text.empty(); is_first = false) {
    const std::size_t unit_at = std::min(text.find_first_not_of(digits), text.size());
    const std::size_t next_at = std::min(text.find_first_of(digits, unit_at), text.size());
    const std::optional<double> amount = parse_number(text.substr(0, unit_at));
    // Only a lower-case m means minutes, since M is also a size.
    const std::string_view name = trim(text.substr(unit_at, next_at - unit_at));
    const auto* const unit =
        std::find_if(time_units.begin(), time_units.end(), [&](const Unit& known) { return known.name == name; });
    text.remove_prefix(next_at);
    if (!amount || unit == time_units.end() || (name.empty() && !(is_first && text.empty()))) return std::nullopt;
    seconds += *amount * unit->seconds;
  }
  if (seconds > 10 * 366 * 86400.0) return std::nullopt;
  return to_micros(seconds);
}

}  // namespace powermeter
