#pragma once

#include <limits>
#include <optional>
#include <string>

#include "drivers/stream/rows.hpp"

namespace powermeter {

/// Reads rows of numbers quickly: for logs, the store, and a daemon's answers. Unless it is taught otherwise, they are
/// bare, as `CsvFormatter` writes them.
class RowParser {
 public:
  /// What a cell holds, unless it is the index of a value.
  enum Role : int { times = -1, skipped = -2, key = -3, constant = -4 };

  /// What stands around a cell's number in another tool's table, such as quotes, a unit, or the date up to its hour.
  struct Frame {
    std::string before;
    std::string after;
    int exponent = 0;  ///< A value is multiplied by this power of ten.

    /// `number` must lie within `cell`.
    static Frame around(std::string_view cell, std::string_view number);
    [[nodiscard]] double scale(double number) const;
  };

  /// For a time and `width` values, with commas.
  explicit RowParser(std::size_t width);
  RowParser(std::vector<int> cell_roles, char cell_separator);

  /// Appends the row that `text` begins with, and takes it off with its line end. An empty cell, or `null`, is NaN.
  /// If it is anything else, or not later than `after`, nothing changes and the result is false.
  /// `text` must have a line end.
  /// `keys` gets the cells of that role, each with a line end.
  bool take(std::string_view& text, Time after, Rows& out, std::string* keys = nullptr) const {
    return is_framed_ ? take_row<true>(text, after, out, keys) : take_row<false>(text, after, out, keys);
  }

  /// After a change of the members below. Our own times are seconds with up to six decimals.
  void finish_teaching(bool are_times_as_ours);

  std::vector<int> roles;
  char separator = ',';
  char decimal_mark = '.';  ///< With 0, only whole numbers are taken.
  bool is_json = false;     ///< A row ends in a bracket. The one before it is not part of `text`.
  double largest = std::numeric_limits<float>::max();

  std::vector<Frame> frames;  ///< One for each cell. All of a `constant` cell is in `before`.
  std::string no_value;       ///< A cell that is NaN too.
  int time_exponent = 6;      ///< The power of ten by which a time gives microseconds.
  Time time_zero{};
  bool has_minutes = false;  ///< A time is MM or MM:SS.

 private:
  template <bool IsFramed>
  bool take_row(std::string_view& text, Time after, Rows& out, std::string* keys) const;
  std::optional<Time> take_framed_time(const char*& at, char mark) const;
  const char* finish_value(const char* cell, const char* at, const Frame& frame, double& value) const;

  std::size_t width_;
  bool is_framed_ = false;
};

/// Of the last whole line in a file, if that begins with a time.
std::optional<Time> time_of_last_row(int fd, const std::string& name);

/// An offset at which a row of this file begins, with no row later than `time` before it. The rows begin at `first`.
std::uint64_t offset_before(Time time, int fd, std::uint64_t first, const std::string& name);

}  // namespace powermeter
