#pragma once

#include <optional>
#include <string>
#include <vector>

#include "drivers/core/csv_record.hpp"
#include "drivers/core/rows.hpp"
#include "drivers/core/setup.hpp"
#include "drivers/recording/folded.hpp"
#include "drivers/recording/text_input.hpp"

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
  /// Only a folded log states it, once a row has been read.
  [[nodiscard]] std::optional<std::chrono::microseconds> period() const {
    return unfolder_ ? unfolder_->period() : std::nullopt;
  }

 private:
  /// What a column holds, unless it is the index of a line.
  enum Role : int { times = -1, skipped = -2 };

  void find_header();
  void assign_columns();
  void find_folded_columns();
  bool read_as_stored(Rows& out);
  bool refill();
  std::string_view take_line();
  bool take_plain_row(Rows& out);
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
  std::vector<int> roles_;
  std::vector<std::string> names_;
  std::size_t width_ = 0;  // The values of a stored row.
  std::optional<Unfolder> unfolder_;
  char decimal_mark_ = 0;  // Until a number shows it.
  Time last_time_;
  std::string last_line_;
  std::optional<std::string> short_row_;  // An error, unless it proves to be the last.
  std::uint64_t short_row_number_ = 0;
  bool is_at_end_ = false;
};

}  // namespace powermeter
