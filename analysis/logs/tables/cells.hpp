#pragma once

// The cells of a table's rows, and the units and numbers in them.

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace powermeter {

using TextCells = std::vector<std::string_view>;

/// Takes a row off the front of whole lines. It goes on past a line end that is within quotes.
std::string_view take_row(std::string_view& lines, char separator);

/// The cells as they stand, with their spaces and quotes. A space separates in runs. Nothing if a quote is left open.
std::optional<TextCells> split_row(std::string_view line, char separator);

/// Without those spaces and quotes.
std::string_view content_of(std::string_view cell);

/// It is empty, or NA in any of its spellings.
bool says_no_value(std::string_view content);

/// In lower case. Anything but a letter parts them.
std::vector<std::string> words_of(std::string_view name);

struct WithUnit {
  std::string_view text;
  std::string_view unit{};
};

/// Such as "power [W]", "gpu_mW" or "time in ms".
WithUnit split_title(std::string_view title);
/// Such as "56.1 W".
WithUnit split_amount(std::string_view content);

/// The power of ten by which it gives watts, and microseconds.
std::optional<int> power_exponent(std::string_view unit);
std::optional<int> time_exponent(std::string_view unit);

/// Reads the numbers of one table, whose cells show what its decimal mark is.
class NumberCells {
 public:
  NumberCells() = default;
  /// `given` is the user's mark, or 0. The others are from the first rows.
  NumberCells(char given, char separator, std::span<const std::string_view> values,
              std::span<const std::string_view> times);

  /// Nothing if it is no number. Throws `InputError` if it could be two.
  std::optional<double> read(std::string_view text);

  /// 0 until a number shows it.
  [[nodiscard]] char mark() const { return mark_; }

 private:
  char mark_ = 0;
  char likely_mark_ = '.';
  bool may_be_grouped_ = false;
};

}  // namespace powermeter
