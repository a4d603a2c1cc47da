#include "drivers/meters/text/survey.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::text {
namespace {

/// Whether a line has the count of numbers, and the keys, of a row that goes by position.
bool has_shape_of(const PrintedLine& line, const Fields::Row& row) {
  return line.numbers().size() == row.numbers &&
         std::ranges::all_of(row.keys, [&](const auto& key) { return line.numbers()[key.first].value == key.second; });
}

/// Labels are compared without their units, so bus_V and bus_A differ only in those.
bool is_of_other_field(const Number& number, const Fields::Field& field, const Fields& fields) {
  const Quantity quantity = parse_unit(number.unit).value_or(field.unit).quantity;
  return quantity != field.unit.quantity && std::ranges::any_of(fields.fields, [&](const Fields::Field& other) {
           return other.unit.quantity == quantity && other.label == field.label;
         });
}

/// The lines that may be one row of the fields, by the labels in front of its numbers.
class Candidates {
 public:
  Candidates(const Fields& fields, std::size_t row) : fields_(fields), row_(row) {}

  void add(const PrintedLine& line) {
    const auto field = std::ranges::find(fields_.fields, row_, &Fields::Field::row);
    if (field == fields_.fields.end() || line.numbers().empty()) return;
    field->label.empty() ? add_by_position(line) : add_by_label(line, *field);
  }

  /// A banner comes once, and a reading again.
  [[nodiscard]] bool is_settled() const {
    return exact() != nullptr || std::ranges::any_of(kinds_, [](const Kind& kind) { return kind.count > 1; });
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
      return fmt::format("the label '{}' comes twice in a line, so go by position, and end lines with LF",
                         printable(field->label));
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

  void add_by_position(const PrintedLine& line) {
    if (!has_shape_of(line, fields_.rows[row_])) return;
    std::vector<Number> numbers;
    for (const Fields::Field& field : fields_.fields) {
      if (field.row == row_) numbers.push_back(line.numbers()[field.position]);
    }
    count(numbers, {});
  }

  void add_by_label(const PrintedLine& line, const Fields::Field& field) {
    std::set<std::string> labels;
    for (const Number& number : line.numbers()) {
      if (ends_with_words(number.label, field.label) && !is_of_other_field(number, field, fields_))
        count({number}, field.label).is_twice_in_line = !labels.insert(words_of(number.label)).second;
    }
  }

  Kind& count(const std::vector<Number>& numbers, std::string_view label) {
    std::vector<std::string> labels(numbers.size());
    std::ranges::transform(numbers, labels.begin(), [](const Number& number) { return words_of(number.label); });
    const auto known = std::ranges::find(kinds_, labels, &Kind::labels);
    Kind& kind = known != kinds_.end()
                     ? *known
                     : kinds_.emplace_back(Kind{labels, {}, !label.empty() && has_same_words(label, labels.front())});
    kind.numbers = numbers;
    ++kind.count;
    return kind;
  }

  [[nodiscard]] const Kind* exact() const {
    const auto found = std::ranges::find_if(kinds_, &Kind::is_exact);
    return found == kinds_.end() ? nullptr : &*found;
  }

  const Fields& fields_;
  std::size_t row_;
  std::vector<Kind> kinds_;
};

}  // namespace

std::vector<std::string_view> whole_lines(std::string_view text, bool is_all) {
  std::vector<std::string_view> lines = split(text.substr(0, Survey::most_bytes), '\n');
  if (!is_all || text.size() > Survey::most_bytes) lines.pop_back();
  return lines;
}

const Number* number_for(const Fields& fields, std::span<const std::string> labels, std::size_t field,
                         const PrintedLine& line) {
  const Fields::Field& wanted = fields.fields[field];
  const auto has_label = [&](const Number& number) { return has_same_words(number.label, labels[field]); };
  if (fields.goes_by_label()) {
    const auto found = std::ranges::find_if(line.numbers(), [&](const Number& number) {
      return has_label(number) && !is_of_other_field(number, wanted, fields);
    });
    return found == line.numbers().end() ? nullptr : &*found;
  }
  const bool is_there = has_shape_of(line, fields.rows[wanted.row]) && has_label(line.numbers()[wanted.position]);
  return is_there ? &line.numbers()[wanted.position] : nullptr;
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

}  // namespace powermeter::text
