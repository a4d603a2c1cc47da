#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <powermeter/samples.hpp>

namespace powermeter::text {

struct Unit {
  Quantity quantity;
  double factor;

  bool operator==(const Unit&) const = default;
};

/// From microwatts to kilowatts, and the same for volts and amperes.
std::optional<Unit> parse_unit(std::string_view text);

struct Number {
  double value = 0;        ///< NaN for "nan", "inf" or "ovf".
  std::string_view label;  ///< What stands between it and the number before, without any unit.
  std::string_view unit;   ///< After it or in its label, if it is stated.
  std::size_t decimals = 0;
  bool is_padded = false;       ///< Its decimals end in a zero, so their number is fixed.
  bool precedes_comma = false;  ///< And digits, so that may be a decimal comma.
};

/// The numbers in one line of a sketch's output. It holds views of that line.
class PrintedLine {
 public:
  explicit PrintedLine(std::string_view line);

  [[nodiscard]] std::span<const Number> numbers() const { return std::span(numbers_).first(count_); }
  /// What follows the last number.
  [[nodiscard]] std::string_view tail() const { return tail_; }
  /// It has no control characters, and no more numbers than any reading has.
  [[nodiscard]] bool is_text() const { return is_text_; }

 private:
  std::array<Number, 64> numbers_{};
  std::size_t count_ = 0;
  std::string_view tail_;
  bool is_text_ = true;
};

/// Splits a label such as "Bus Power [mW]:" into "Bus Power [" and "mW".
std::pair<std::string_view, std::string_view> without_unit(std::string_view label);

/// Labels are compared by their words, in any letter case.
bool ends_with_words(std::string_view label, std::string_view end);
bool has_same_words(std::string_view a, std::string_view b);
/// With a space between each two.
std::string words_of(std::string_view label);

}  // namespace powermeter::text
