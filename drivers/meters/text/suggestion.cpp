#include "drivers/meters/text/suggestion.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/meters/text/survey.hpp"

namespace powermeter::text {
namespace {

bool is_in(const Number& number, Quantity quantity) {
  const std::optional<Unit> unit = parse_unit(number.unit);
  return unit && unit->quantity == quantity;
}

/// The distinct items such as "Power=mW", in order.
std::vector<std::string> labelled(std::span<const std::string_view> lines, Quantity quantity) {
  std::vector<std::string> items;
  for (const std::string_view printed : lines) {
    const PrintedLine line(printed);
    for (const Number& number : line.numbers()) {
      const std::string item = fmt::format("{}={}", words_of(number.label), number.unit);
      if (is_in(number, quantity) && item[0] != '=' && std::ranges::count(items, item) == 0) items.push_back(item);
    }
  }
  return items;
}

std::string option_for(std::span<const std::string_view> lines) {
  if (const auto powers = labelled(lines, Quantity::watts); !powers.empty()) return join(powers, ",");
  const auto is_power = [](const Number& number) { return is_in(number, Quantity::watts); };
  std::string by_position;
  for (const std::string_view printed : lines) {
    if (const PrintedLine line(printed); std::ranges::any_of(line.numbers(), is_power))
      by_position =
          join(line.numbers(), ",", [&](const Number& number) { return is_power(number) ? number.unit : "-"; });
  }
  if (!by_position.empty()) return by_position;
  std::vector<std::string> volts = labelled(lines, Quantity::volts);
  // The sketches for an INA219 also print the voltages of its shunt and its load.
  if (volts.size() > 1)
    std::erase_if(volts, [](const std::string& item) { return !to_lower(item).starts_with("bus"); });
  const std::vector<std::string> amperes = labelled(lines, Quantity::amperes);
  return volts.size() == 1 && amperes.size() == 1 ? volts[0] + "," + amperes[0] : "";
}

}  // namespace

std::string suggest_fields(std::string_view text) {
  constexpr std::size_t most_shown = 6;
  std::vector<std::string_view> lines = whole_lines(text, true);
  std::erase(lines, "");
  if (lines.size() > 2 && !text.ends_with('\n')) lines.pop_back();
  if (lines.size() > most_shown) lines.erase(lines.begin(), lines.end() - most_shown);
  const std::string option = option_for(lines);
  std::size_t numbers = 0;
  bool may_have_decimal_comma = false;
  for (const std::string_view printed : lines) {
    const PrintedLine line(printed);
    numbers = std::max(numbers, line.numbers().size());
    for (const Number& number : line.numbers())
      may_have_decimal_comma |= number.precedes_comma && !words_of(number.label).empty();
  }
  const auto show = [](std::string_view line) {
    std::string spaced(line);
    std::ranges::replace(spaced, '\t', ' ');
    return "'" + printable(spaced, 100) + "'";
  };
  std::string shown = "it prints " + join(lines, ", ", show);
  // By position, "P: 612,50 mW" would be 50 mW.
  if (may_have_decimal_comma) return shown + ", which may have a comma for a decimal point";
  if (!option.empty()) return fmt::format("{}, so try --fields '{}'", shown, printable(option, 200));
  if (numbers == 0) return shown;
  std::string pattern;
  for (std::size_t skipped = 1; skipped < numbers; ++skipped) pattern += "-,";
  return fmt::format(
      "{}, with no unit of power. Look that up in the sketch: if the last number is in milliwatts, give --fields {}mW",
      shown, pattern);
}

}  // namespace powermeter::text
