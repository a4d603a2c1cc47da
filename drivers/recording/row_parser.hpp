#pragma once

#include <limits>
#include <optional>
#include <string>

#include "drivers/stream/rows.hpp"

namespace powermeter {

/// Reads rows of bare numbers, as `CsvFormatter` writes them: for logs, the store, and a daemon's answers.
class RowParser {
 public:
  /// What a cell holds, unless it is the index of a value.
  enum Role : int { times = -1, skipped = -2 };

  /// For a time and `width` values, with commas.
  explicit RowParser(std::size_t width);
  RowParser(std::vector<int> cell_roles, char cell_separator);

  /// Appends the row that `text` begins with, and takes it off with its line end. An empty cell, or `null`, is NaN.
  /// If it is anything else, or not later than `after`, nothing changes and the result is false.
  /// `text` must have a line end.
  bool take(std::string_view& text, Time after, Rows& out) const;

  std::vector<int> roles;
  char separator = ',';
  char decimal_mark = '.';  ///< With 0, only whole numbers are taken.
  bool is_json = false;     ///< A row ends in a bracket. The one before it is not part of `text`.
  double largest = std::numeric_limits<float>::max();

 private:
  std::size_t width_;
};

/// Of the last whole line in a file, if that begins with a time.
std::optional<Time> time_of_last_row(int fd, const std::string& name);

/// An offset at which a row of this file begins, with no row later than `time` before it. The rows begin at `first`.
std::uint64_t offset_before(Time time, int fd, std::uint64_t first, const std::string& name);

}  // namespace powermeter
