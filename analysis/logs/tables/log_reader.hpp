#pragma once

#include <map>

#include "analysis/energy/warning.hpp"
#include "analysis/logs/tables/table_columns.hpp"
#include "analysis/logs/tables/time_cells.hpp"
#include "drivers/recording/text_input.hpp"

namespace powermeter {

/// Reads the watts of a table: our own log, as we wrote it or as a spreadsheet saved it again, or another tool's.
/// Everything throws `InputError`, naming the file and the row.
class LogReader {
 public:
  struct Setup {
    const TableOptions& options;
    bool has_events = false;
    Time after = Time::min();  ///< Rows must come later.
    std::function<void(Warning)> warn{};
    EventSink add_marker{};
    /// If it can be read again, rows that come a second time are recognised and passed over.
    std::function<std::unique_ptr<InputStream>()> reopen{};
    bool drops_early_rows = false;
  };

  LogReader(std::unique_ptr<InputStream> stream, Setup setup);

  /// Empty only if the file has no whole line, as after a crash.
  [[nodiscard]] const std::vector<std::string>& line_names() const { return names_; }

  /// Replaces `out` with the next times and values. Returns false at the end.
  bool read(Rows& out);
  /// Of a log of means or a folded one. Null for any other.
  [[nodiscard]] const StatedColumns* stated() const { return stated_ ? &*stated_ : nullptr; }

  /// If so, times need not rise, and a row's last value is its place among `devices`.
  [[nodiscard]] bool has_devices() const { return !columns_.devices.empty(); }
  [[nodiscard]] const std::vector<std::string>& devices() const { return devices_; }

 private:
  struct Tally {
    std::uint64_t count = 0;
    std::string first;
  };

  void look_at_first_rows();
  [[nodiscard]] std::vector<TextCells> first_rows() const;
  [[nodiscard]] std::string time_text(const TextCells& cells) const;
  void assign_roles();
  void find_stated_columns(std::vector<int>& roles);
  void tell_how_it_is_read() const;
  void refuse_devices_in_turns(std::span<const std::string> times);

  bool refill();
  std::string_view take_line();
  bool take_plain_row(Rows& out);
  [[nodiscard]] Time earliest_time() const;
  void read_any_row(std::string_view line, Rows& out);
  [[nodiscard]] bool is_no_row(const TextCells& cells) const;
  void read_cells(const TextCells& cells, Time time, Rows& out);
  double read_value(std::string_view cell, std::size_t column);
  void finish_row(Rows& out);
  bool has_had_row(Time time, std::span<const double> values);
  void read_unended_row(Rows& out);
  void count(Tally& tally, std::string_view text) const;
  void tell_of_tallies() const;
  void warn(const char* code, std::string_view text, bool fails_strict = false) const;
  [[noreturn]] void fail(std::string_view problem) const;
  [[noreturn]] void fail(std::size_t column, std::string_view problem) const;

  TextInput input_;
  Setup setup_;
  std::string_view lines_;
  std::uint64_t row_ = 0;  // The last one taken, as an editor counts.
  TableHeader header_;
  TableColumns columns_;
  NumberCells numbers_;
  std::optional<TimeCells> times_;
  RowParser parser_{0};
  std::vector<std::string> names_;
  std::size_t width_ = 0;
  std::optional<StatedColumns> stated_;
  Time last_time_;
  std::string last_line_;
  std::optional<std::string> short_row_;  // An error, unless it proves to be the last.
  std::uint64_t short_row_number_ = 0;

  std::string device_key_;  // Of the last row.
  std::vector<std::string> devices_;
  std::map<std::string, std::size_t> device_of_key_;

  std::unique_ptr<LogReader> second_look_;
  Rows seen_;
  int looks_ = 0;

  Tally impossible_;
  Tally text_rows_;
  Tally repeated_rows_;
  bool is_parser_taught_ = false;
  bool is_at_end_ = false;
};

}  // namespace powermeter
