#include "analysis/logs/tables/cells.hpp"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/csv_record.hpp"
#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr std::string_view decimal_digits = "0123456789";

/// Nothing unless each `mark` sets off three digits.
std::optional<std::string> without_groups(std::string text, std::string_view mark) {
  for (std::size_t at = 0; (at = text.find(mark, at)) != std::string::npos;) {
    text.erase(at, mark.size());
    if (at == 0 || std::min(text.find_first_not_of(decimal_digits, at), text.size()) != at + 3) return std::nullopt;
  }
  return text;
}

/// The decimal mark that a number shows beyond doubt, or 0.
char mark_shown_by(std::string_view text) {
  const std::size_t last = text.find_last_of(".,");
  if (last == std::string_view::npos || text.find_first_not_of("0123456789.,+-eE") != std::string_view::npos) return 0;
  const char mark = text[last];
  if (text.find(mark) < last) return mark == '.' ? ',' : '.';
  return may_group_thousands(text, mark) && text.find_first_of("eE") == std::string_view::npos ? '\0' : mark;
}

std::optional<int> exponent_in(const std::map<std::string_view, int>& units, std::string_view unit) {
  std::string word = to_lower(unit);
  if (word.size() > 3 && word.ends_with('s')) word.pop_back();
  const auto found = units.find(word);
  return found == units.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

std::optional<TextCells> split_row(std::string_view line, char separator) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  TextCells cells;
  for (std::size_t begin = 0, end = 0; begin <= line.size(); begin = end + 1) {
    end = std::min(line.find_first_not_of(separator == ' ' ? "" : " ", begin), line.size());
    while (line.substr(end).starts_with('"')) {
      end = line.find('"', end + 1) + 1;
      if (end == 0) return std::nullopt;
    }
    end = cells.size() < most_cells_in_a_record ? std::min(line.find(separator, end), line.size()) : line.size();
    if (separator != ' ' || end > begin) cells.push_back(line.substr(begin, end - begin));
  }
  return cells;
}

std::string_view take_row(std::string_view& lines, char separator) {
  constexpr int most_lines = 20;
  std::size_t size = lines.find('\n');
  const auto is_open = [&](std::size_t end) {
    return lines.substr(0, end).find('"') != std::string_view::npos && !split_row(lines.substr(0, end), separator);
  };
  std::size_t end = size;
  for (int count = 1; count < most_lines && end + 1 < lines.size() && is_open(end); ++count)
    end = lines.find('\n', end + 1);
  if (end > size && !is_open(end)) size = end;
  const std::string_view row = lines.substr(0, size);
  lines.remove_prefix(size + 1);
  return row;
}

std::string_view content_of(std::string_view cell) {
  cell = trim(cell);
  return cell.size() >= 2 && cell.front() == '"' && cell.back() == '"' ? trim(cell.substr(1, cell.size() - 2)) : cell;
}

bool says_no_value(std::string_view content) {
  constexpr std::array<std::string_view, 16> spellings{"na",   "n/a",  "n.a.",      "nan",     "-nan",        "null",
                                                       "none", "nil",  "undefined", "unknown", "unavailable", "#n/a",
                                                       "#nv",  "<na>", "\\n",       "missing"};
  // nvidia-smi puts its reasons in brackets.
  const bool is_reason = content.starts_with('[') && content.find_first_of(decimal_digits) == std::string_view::npos;
  return is_reason || content.find_first_not_of("-?") == std::string_view::npos ||
         std::count(spellings.begin(), spellings.end(), to_lower(content)) > 0;
}

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  for (bool is_in_word = false; const char letter : to_lower(name)) {
    const bool is_letter = letter >= 'a' && letter <= 'z';
    if (is_letter && !is_in_word) words.emplace_back();
    if (is_letter) words.back() += letter;
    is_in_word = is_letter;
  }
  return words;
}

WithUnit split_title(std::string_view title) {
  if (const std::size_t open = title.find_last_of("[(");
      open != std::string_view::npos && (title.ends_with(']') || title.ends_with(')')))
    return {trim(title.substr(0, open)), trim(title.substr(open + 1, title.size() - open - 2))};
  const std::size_t at = title.find_last_of("_ /") + 1;
  const std::string_view unit = title.substr(at);
  if (!power_exponent(unit) && !time_exponent(unit)) return {title, to_lower(title).ends_with("watt") ? "W" : ""};
  std::string_view text = title.substr(0, std::max<std::size_t>(at, 1) - 1);
  if (text.ends_with(" in") && title[at - 1] == ' ') text.remove_suffix(3);
  return {trim(text), unit};
}

WithUnit split_amount(std::string_view content) {
  const std::size_t end = content.find_last_of("0123456789.") + 1;
  return {content.substr(0, end), trim(content.substr(end))};
}

std::optional<int> power_exponent(std::string_view unit) {
  static const std::map<std::string_view, int> units{
      {"w", 0},   {"watt", 0},     {"mw", -3},      {"milliwatt", -3}, {"kw", 3},      {"kilowatt", 3},
      {"uw", -6}, {"\u00B5w", -6}, {"\u03BCw", -6}, {"microwatt", -6}, {"megawatt", 6}};
  return unit == "MW" ? 6 : exponent_in(units, unit);
}

std::optional<int> time_exponent(std::string_view unit) {
  static const std::map<std::string_view, int> units{
      {"s", 6},           {"sec", 6},   {"second", 6}, {"ms", 3},      {"msec", 3},       {"milli", 3},
      {"millisecond", 3}, {"us", 0},    {"usec", 0},   {"\u00B5s", 0}, {"micro", 0},      {"microsecond", 0},
      {"ns", -3},         {"nsec", -3}, {"nano", -3},  {"\u03BCs", 0}, {"nanosecond", -3}};
  return exponent_in(units, unit);
}

NumberCells::NumberCells(char given, char separator, std::span<const std::string_view> values,
                         std::span<const std::string_view> times)
    : mark_(given), likely_mark_(separator == ';' ? ',' : '.') {
  for (const std::span<const std::string_view> cells : {values, times}) {
    for (const std::string_view cell : cells) mark_ = mark_ != 0 ? mark_ : mark_shown_by(cell);
  }
  // Beside 1.500, a 3,000 is a slip as likely as three thousand.
  const auto casts_doubt = [&](std::string_view cell) {
    return may_group_thousands(cell, mark_) || (mark_shown_by(cell) != 0 && mark_shown_by(cell) != mark_);
  };
  may_be_grouped_ = given != 0 || (mark_ != 0 && std::none_of(values.begin(), values.end(), casts_doubt));
}

std::optional<double> NumberCells::read(std::string_view text) {
  std::optional<std::string> plain(text);
  for (const std::string_view space : {" ", "'", "\u00A0", "\u202F"})
    plain = plain ? without_groups(*plain, space) : plain;
  if (!plain) return std::nullopt;
  const std::size_t at = plain->find_first_of(".,");
  if (at == std::string::npos) return parse_number(*plain);

  char mark = mark_shown_by(*plain);
  if (mark == 0) {
    if (!parse_number(with_decimal_point(*plain))) return std::nullopt;
    mark = mark_ != 0 ? mark_ : likely_mark_;
    if (plain->at(at) != mark && !may_be_grouped_)
      throw InputError(
          fmt::format("'{}' is ambiguous: it could be a fraction or thousands; give --decimal point or comma", text));
  }
  plain = without_groups(*plain, mark == '.' ? "," : ".");
  if (mark_ == 0) mark_ = mark;
  return plain ? parse_number(with_decimal_point(*plain)) : std::nullopt;
}

}  // namespace powermeter
