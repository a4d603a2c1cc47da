#pragma once

#include <optional>
#include <string>
#include <vector>

#include "drivers/base/csv_record.hpp"
#include "drivers/recording/row_parser.hpp"
#include "drivers/recording/text_input.hpp"
#include "drivers/stream/rows.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter {

/// Reads the watts of a CSV log, as `stream` or `fold` wrote it or as a spreadsheet saved it again.
/// Everything throws `InputError`, naming the file and the row.
class LogReader {
 public:
  /// Rows must come later than `after`. Notes for the user go to `sink`, with a cause if they tell of a loss.
  LogReader(std::unique_ptr<InputStream> stream, Time after, EventSink sink);

  /// Empty only if the file has no whole line, as after a crash.
  [[nodiscard]] const std::vector<std::string>& line_names() const { return names_; }

  /// Replaces `out` with the next times and values. Returns false at the end.
  bool read(Rows& out);
  /// Of a log of means or a folded one. Null for any other.
  [[nodiscard]] const StatedColumns* stated() const { return stated_ ? &*stated_ : nullptr; }

  /// The values of a row: each line's watts, and then any that are stated.
  [[nodiscard]] std::size_t width() const { return width_; }

 private:
  void find_header();
  void assign_columns();
  void find_stated_columns(std::vector<int>& roles);
  bool refill();
  std::string_view take_line();
  bool take_plain_row(Rows& out);
  void advance_to(Time time);
  void read_any_row(std::string_view line, Rows& out);
  void read_unended_row(Rows& out);
  double read_number(const std::string& cell, std::size_t column);
  Time read_time(const std::string& cell, std::size_t column);
  void note(std::string message, Event::Cause cause = Event::Cause::none) const;
  [[noreturn]] void fail(std::string_view problem) const;
  [[noreturn]] void fail(std::size_t column, std::string_view problem) const;

  TextInput input_;
  EventSink sink_;
  std::string_view lines_;
  std::uint64_t row_ = 0;  // The last one taken, as an editor counts.
  CsvHeader header_;
  RowParser parser_{0};
  std::vector<std::string> names_;
  std::size_t width_ = 0;
  std::optional<StatedColumns> stated_;
  Time last_time_;
  std::string last_line_;
  std::optional<std::string> short_row_;  // An error, unless it proves to be the last.
  std::uint64_t short_row_number_ = 0;
  bool is_at_end_ = false;
};

}  // namespace powermeter
