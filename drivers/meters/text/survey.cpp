#include "drivers/meters/text/survey.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::text {
namespace {

std::vector<std::string_view> whole_lines(std::string_view text, bool is_all) {
  std::vector<std::string_view> lines = split(text.substr(0, Survey::most_bytes), '\n');
  if (!is_all || text.size() > Survey::most_bytes) lines.pop_back();
  return lines;
}

/// The lines that may be one row of the fields, by the labels in front of its numbers.
class Candidates {
 public:
  Candidates(const Fields& fields, std::size_t row) : fields_(fields), row_(row) {}

  void add(const PrintedLine& line) {
    const auto field = std::ranges::find(fields_.fields, row_, &Fields::Field::row);
    if (field == fields_.fields.end() || line.numbers().empty()) return;
    field->label.empty() ? add_by_position(line, field->position) : add_by_label(line, field->label);
  }

  /// A banner comes once, and a reading again. Readings that follow a changing number may be of sensors in turn.
  [[nodiscard]] bool is_settled() const {
    const bool may_take_turns =
        leads_.size() < 40 && std::ranges::adjacent_find(leads_) == leads_.end() && !leads_.empty() && turn() == 0;
    return !may_take_turns && std::ranges::any_of(kinds_, [](const Kind& kind) { return kind.count > 1; });
  }

  /// Adds the labels of this row's fields, or returns what is wrong.
  std::string conclude(std::vector<std::string>& labels) const {
    const auto field = std::ranges::find(fields_.fields, row_, &Fields::Field::row);
    if (field == fields_.fields.end()) return {};
    if (kinds_.empty()) {
      return field->label.empty()
                 ? fmt::format("no line has {}{}", count_of(fields_.rows[row_].numbers, "number"),
                               fields_.rows[row_].keys.empty() ? "" : ", with those of --fields among them")
                 : fmt::format("the label '{}' never appears in front of a number", printable(field->label));
    }
    // The last of those that came most often.
    const Kind& kind = exact() != nullptr
                           ? *exact()
                           : *std::max_element(kinds_.rbegin(), kinds_.rend(),
                                               [](const Kind& a, const Kind& b) { return a.count < b.count; });
    for (const Kind& rival : kinds_) {
      if (&rival != &kind && exact() == nullptr && (&rival > &kind || !field->label.empty())) {
        return fmt::format("both '{}' and '{}' fit --fields, so choose by the whole label",
                           printable(join(kind.labels, " ")), printable(join(rival.labels, " ")));
      }
    }
    if (kind.is_twice_in_line)
      return fmt::format("the label '{}' comes twice in a line, so go by position", printable(field->label));
    if (turn() > 1) {
      return fmt::format(
          "its rows begin with {} in turn, as those of several sensors do, so put each number in --fields, as in "
          "'1,-,a:mW;2,-,b:mW'",
          join(std::set(leads_.begin() + 1, leads_.end()), ", "));
    }
    labels.insert(labels.end(), kind.labels.begin(), kind.labels.end());
    for (auto own = field; const Number& number : kind.numbers) {
      if (!number.unit.empty() && parse_unit(number.unit) != own->unit)
        return fmt::format("it prints {:g} {} where --fields says {}", number.value, printable(number.unit),
                           own->typed_unit);
      if (number.precedes_comma && !own->label.empty())
        return "its numbers have commas in them, where they need a decimal point";
      ++own;
    }
    return {};
  }

 private:
  struct Kind {
    std::vector<std::string> labels;
    std::vector<Number> numbers;
    bool is_exact = false;
    int count = 0;
    bool is_twice_in_line = false;
  };

  static bool may_name_sensor(const Number& number) { return number.decimals == 0 && number.unit.empty(); }

  void add_by_position(const PrintedLine& line, std::size_t first_position) {
    if (!has_shape_of(line, fields_.rows[row_])) return;
    std::vector<Number> numbers;
    for (const Fields::Field& field : fields_.fields) {
      if (field.row == row_) numbers.push_back(line.numbers()[field.position]);
    }
    count(numbers, {});
    if (first_position > 0 && may_name_sensor(line.numbers().front())) leads_.push_back(line.numbers().front().value);
  }

  /// A sensor's number may begin the line of its reading, or one before it.
  void add_by_label(const PrintedLine& line, std::string_view label) {
    const Number& first = line.numbers().front();
    const auto is_wanted = [&](const Fields::Field& field) { return ends_with_words(first.label, field.label); };
    if (may_name_sensor(first) && std::ranges::none_of(fields_.fields, is_wanted)) lead_ = first.value;
    for (const Number& number : line.numbers()) {
      if (!ends_with_words(number.label, label)) continue;
      const auto is_alike = [&](const Number& other) { return has_same_words(other.label, number.label); };
      Kind& kind = count({number}, label);
      kind.is_twice_in_line = std::ranges::count_if(line.numbers(), is_alike) > 1;
      if (lead_ && (exact() == nullptr || exact() == &kind)) leads_.push_back(*lead_);
    }
  }

  Kind& count(const std::vector<Number>& numbers, std::string_view label) {
    std::vector<std::string> labels(numbers.size());
    std::ranges::transform(numbers, labels.begin(), [](const Number& number) { return words_of(number.label); });
    const auto known = std::ranges::find(kinds_, labels, &Kind::labels);
    Kind& kind = known != kinds_.end()
                     ? *known
                     : kinds_.emplace_back(Kind{labels, {}, !label.empty() && has_same_words(label, labels.front())});
    if (kind.count++ == 0 || !kind.is_exact) kind.numbers = numbers;
    return kind;
  }

  [[nodiscard]] const Kind* exact() const {
    const auto found = std::ranges::find_if(kinds_, &Kind::is_exact);
    return found == kinds_.end() ? nullptr : &*found;
  }

  /// After how many readings their numbers repeat, or 0. The very first may have a banner's.
  [[nodiscard]] std::size_t turn() const {
    for (std::size_t rows = 1; rows + 3 <= leads_.size(); ++rows) {
      if (std::equal(leads_.begin() + 1 + static_cast<std::ptrdiff_t>(rows), leads_.end(), leads_.begin() + 1))
        return rows;
    }
    return 0;
  }

  const Fields& fields_;
  std::size_t row_;
  std::vector<Kind> kinds_;
  std::optional<double> lead_;
  std::vector<double> leads_;
};

std::string option_for(const PrintedLine& line) {
  const auto is_power = [](const Number& number) {
    return parse_unit(number.unit).value_or(Unit{Quantity::volts, 1}).quantity == Quantity::watts;
  };
  const auto power = std::ranges::find_if(line.numbers(), is_power);
  if (power == line.numbers().end()) return {};
  if (const std::string label = words_of(power->label); !label.empty()) return fmt::format("{}={}", label, power->unit);
  return join(line.numbers(), ",", [&](const Number& number) { return is_power(number) ? number.unit : "-"; });
}

}  // namespace

bool has_shape_of(const PrintedLine& line, const Fields::Row& row) {
  return line.numbers().size() == row.numbers &&
         std::ranges::all_of(row.keys, [&](const auto& key) { return line.numbers()[key.first].value == key.second; });
}

Survey Survey::of(std::string_view text, const Fields& fields, bool is_all) {
  std::vector<Candidates> rows;
  for (std::size_t row = 0; row < fields.rows.size(); ++row) rows.emplace_back(fields, row);
  Survey survey;
  for (const std::string_view printed : whole_lines(text, is_all)) {
    const PrintedLine line(printed);
    if (!line.is_text() || printed.size() > longest_line) continue;
    for (Candidates& row : rows) row.add(line);
    survey.is_settled = !rows.empty() && std::ranges::all_of(rows, &Candidates::is_settled);
    if (survey.is_settled) break;
  }
  survey.is_settled = survey.is_settled || is_all || text.size() > most_bytes;
  if (rows.empty()) survey.problem = "--fields must say which of its numbers are watts, and in what unit";
  for (const Candidates& row : rows) {
    if (survey.problem.empty()) survey.problem = row.conclude(survey.labels);
  }
  if (!survey.problem.empty()) survey.labels.clear();
  return survey;
}

std::string suggest_fields(std::string_view text) {
  constexpr std::size_t most_shown = 6;
  std::vector<std::string_view> lines = whole_lines(text, true);
  std::erase(lines, "");
  if (lines.size() > 2 && !text.ends_with('\n')) lines.pop_back();
  if (lines.size() > most_shown) lines.erase(lines.begin(), lines.end() - most_shown);
  std::string option;
  std::size_t numbers = 0;
  bool may_have_decimal_comma = false;
  for (const std::string_view printed : lines) {
    const PrintedLine line(printed);
    if (const std::string own = option_for(line); !own.empty()) option = own;
    numbers = std::max(numbers, line.numbers().size());
    for (const Number& number : line.numbers())
      may_have_decimal_comma |= number.precedes_comma && !number.label.empty();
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
