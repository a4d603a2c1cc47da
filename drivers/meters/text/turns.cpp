#include "drivers/meters/text/turns.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::text {
namespace {

constexpr std::size_t most_sensors = 16;
// Enough that a number which merely flickers is hardly ever taken for a sensor's.
constexpr std::size_t repeats_to_be_sure = 8;

using Words = std::vector<std::string_view>;

/// From the last to the first.
Words words_before_reading(std::string_view text) {
  constexpr std::string_view between = " \t\r\n,;:=\"{}[]()#";
  Words words;
  for (std::size_t last = 0; (last = text.find_last_not_of(between)) != std::string_view::npos;) {
    const std::size_t first = text.find_last_of(between, last) + 1;
    words.push_back(text.substr(first, last + 1 - first));
    text = text.substr(0, first);
  }
  return words;
}

bool may_name_sensor(std::string_view word) {
  const std::optional<double> number = parse_number(word);
  return !number || (*number < 256 && word.find('.') == std::string_view::npos);
}

/// What comes before the very first reading may be a banner, or cut.
std::vector<Words> words_before_readings(std::string_view text, const Fields& fields, const Survey& survey) {
  std::vector<Words> all;
  const char* after_last = nullptr;
  for (const std::string_view printed : whole_lines(text, false)) {
    const PrintedLine line(printed);
    const Number* const number = number_for(fields, survey.labels, 0, line);
    if (number == nullptr) continue;
    if (after_last != nullptr) all.push_back(words_before_reading({after_last, number->label.end()}));
    after_last = printed.end();
  }
  return all;
}

}  // namespace

Turns Turns::of(std::string_view text, const Fields& fields, const Survey& survey) {
  Turns turns;
  if (survey.labels.empty() || !fields.rows.front().keys.empty()) return turns;
  const std::vector<Words> readings = words_before_readings(text, fields, survey);
  if (readings.size() < 2) return {.is_settled = false};
  for (std::size_t place = 0; place < std::ranges::min(readings, {}, &Words::size).size(); ++place) {
    Words seen;
    for (const Words& words : readings) seen.push_back(words[place]);
    if (seen[0] == seen[1] || !std::ranges::all_of(seen, may_name_sensor)) continue;
    const auto again = std::find(seen.begin() + 1, seen.end(), seen.front());
    const std::set names(seen.begin(), again);
    if (names.size() > most_sensors || std::ssize(names) != again - seen.begin() ||
        !std::equal(again, seen.end(), seen.begin()))
      continue;
    const std::size_t repeats = seen.size() - names.size();
    turns.is_settled = turns.is_settled && repeats >= repeats_to_be_sure;
    if (repeats < 2) continue;
    turns.problem = fmt::format(
        "its readings come after {} in turn, as those of several sensors do. Let the sketch give each a label of its "
        "own, or put their numbers in --fields, as '1,a:mW;2,b:mW' does for the rows '1 612' and '2 80'",
        printable(join(names, ", "), 200));
  }
  return turns;
}

}  // namespace powermeter::text
