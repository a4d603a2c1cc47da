#include "drivers/meters/text/printed_line.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace powermeter::text {
namespace {

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

char lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

/// Bytes beyond ASCII count, for µ and other languages.
bool is_letter(char letter) {
  return (lower(letter) >= 'a' && lower(letter) <= 'z') || static_cast<unsigned char>(letter) >= 0x80;
}

bool is_in_word(char letter) {
  return is_letter(letter) || is_digit(letter);
}

bool is_same_word(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower, lower);
}

/// Empty if there is none.
std::string_view take_last_word(std::string_view& text) {
  while (!text.empty() && !is_in_word(text.back())) text.remove_suffix(1);
  const std::string_view whole = text;
  while (!text.empty() && is_in_word(text.back())) text.remove_suffix(1);
  return whole.substr(text.size());
}

/// Such as "-12.5mW", "1e-3" or "INA226". It must not be empty.
std::string_view first_token(std::string_view text) {
  std::size_t size = 1;
  const bool is_number = !is_letter(text.front()) && text.front() != '_';
  for (; size < text.size(); ++size) {
    const bool is_exponent_sign = is_number && (text[size] == '-' || text[size] == '+') && lower(text[size - 1]) == 'e';
    if (!is_in_word(text[size]) && text[size] != '_' && text[size] != '.' && !is_exponent_sign) break;
  }
  return text.substr(0, size);
}

bool begins_token(std::string_view text) {
  const bool is_sign = text.front() == '-' || text.front() == '+' || text.front() == '.';
  return is_in_word(text.front()) ||
         (is_sign && text.size() > 1 && (is_digit(text[1]) || (text[1] == '.' && text.front() != '.')));
}

std::optional<Number> parse_token(std::string_view token) {
  if (is_same_word(token, "nan") || is_same_word(token, "inf") || is_same_word(token, "ovf"))
    return Number{std::nan(""), {}, {}};
  if (is_letter(token.front())) return std::nullopt;
  token.remove_prefix(token.front() == '+' ? 1 : 0);
  Number number;
  const auto [end, error] = std::from_chars(token.data(), token.data() + token.size(), number.value);
  const std::string_view digits(token.data(), end);
  number.unit = token.substr(digits.size());
  if (error != std::errc() || !std::ranges::all_of(number.unit, is_letter)) return std::nullopt;
  if (const std::size_t point = digits.find('.'); point != std::string_view::npos) {
    const std::string_view decimals = digits.substr(point + 1, digits.find_first_of("eE") - point - 1);
    number.decimals = decimals.size();
    number.is_padded = decimals.size() > 1 && decimals.back() == '0';
  }
  return number;
}

/// Takes a unit that stands apart from its number, unless it is the next one's label, as in "V=12 A=1" or "V 12 A 1".
void take_unit(std::string_view& rest, Number& number) {
  const std::size_t start = rest.find_first_not_of(" \t");
  if (start == std::string_view::npos || !number.unit.empty()) return;
  const std::string_view word = first_token(rest.substr(start));
  const std::string_view after = rest.substr(start + word.size());
  const std::size_t next = after.find_first_not_of(" \t\r");
  std::string_view label = number.label;
  const bool may_be_label =
      next != std::string_view::npos && (after[next] == ':' || after[next] == '=' || parse_unit(take_last_word(label)));
  if (may_be_label || !parse_unit(word)) return;
  number.unit = word;
  rest = after;
}

}  // namespace

std::optional<Unit> parse_unit(std::string_view text) {
  if (text.empty()) return std::nullopt;
  constexpr std::array<std::pair<std::string_view, double>, 10> prefixes{{{"", 1},
                                                                          {"m", 1e-3},
                                                                          {"u", 1e-6},
                                                                          {"\u00B5", 1e-6},
                                                                          {"\u03BC", 1e-6},
                                                                          {"k", 1e3},
                                                                          {"K", 1e3},
                                                                          {"milli", 1e-3},
                                                                          {"micro", 1e-6},
                                                                          {"kilo", 1e3}}};
  constexpr std::array<std::string_view, 10> names{"w",     "watt", "watts", "v",      "volt",
                                                   "volts", "a",    "amps",  "ampere", "amperes"};
  for (const auto& [prefix, factor] : prefixes) {
    // "M" is not "m".
    if (!text.starts_with(prefix) && (prefix.size() < 4 || !is_same_word(text.substr(0, prefix.size()), prefix)))
      continue;
    for (const std::string_view name : names) {
      if (is_same_word(text.substr(prefix.size()), name))
        return Unit{static_cast<Quantity>(std::string_view("wva").find(name.front())), factor};
    }
  }
  return std::nullopt;
}

PrintedLine::PrintedLine(std::string_view line) : tail_(line) {
  is_text_ = std::ranges::none_of(line, [](char letter) {
    return (static_cast<unsigned char>(letter) < ' ' && letter != '\t' && letter != '\r') || letter == 0x7F;
  });
  for (std::string_view rest = line; !rest.empty();) {
    const std::string_view token = begins_token(rest) ? first_token(rest) : rest.substr(0, 1);
    std::optional<Number> number = begins_token(rest) ? parse_token(token) : std::nullopt;
    rest.remove_prefix(token.size());
    if (!number) continue;
    is_text_ = is_text_ && count_ < numbers_.size();
    if (!is_text_) return;
    const auto [label, unit] = without_unit({tail_.data(), token.data()});
    number->label = label;
    number->precedes_comma = rest.size() > 1 && rest[0] == ',' && is_digit(rest[1]);
    if (number->unit.empty()) number->unit = unit;
    take_unit(rest, *number);
    numbers_.at(count_++) = *number;
    tail_ = rest;
  }
}

std::pair<std::string_view, std::string_view> without_unit(std::string_view label) {
  std::string_view before = label;
  const std::string_view last = take_last_word(before);
  // "Channel A" and "Phase V" are names.
  const bool is_set_off = last.size() > 1 || before.ends_with('[') || before.ends_with('(') || before.ends_with('_');
  if (!parse_unit(last) || !is_set_off || std::ranges::none_of(before, is_in_word)) return {label, {}};
  return {before, last};
}

bool ends_with_words(std::string_view label, std::string_view end) {
  for (std::string_view word = take_last_word(end); !word.empty(); word = take_last_word(end)) {
    if (!is_same_word(word, take_last_word(label))) return false;
  }
  return true;
}

bool has_same_words(std::string_view a, std::string_view b) {
  return ends_with_words(a, b) && ends_with_words(b, a);
}

std::string words_of(std::string_view label) {
  std::string words;
  for (std::string_view word = take_last_word(label); !word.empty(); word = take_last_word(label))
    words.insert(0, std::string(word) + (words.empty() ? "" : " "));
  return words;
}

}  // namespace powermeter::text
