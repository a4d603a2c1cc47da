#pragma once

#include "analysis/logs/tables/cells.hpp"
#include "analysis/logs/tables/table_options.hpp"
#include "drivers/recording/row_parser.hpp"

namespace powermeter {

/// Reads the times of one table. Everything throws `InputError`, naming the option that settles it.
class TimeCells {
 public:
  struct Hints {
    std::string_view unit;  ///< Of its title.
    DateOrder order = DateOrder::unknown;
    bool looks_like_ours = false;
  };

  /// `first` are those of the first rows. `options` must outlive it.
  TimeCells(const TableOptions& options, const Hints& hints, std::span<const std::string> first, NumberCells numbers);

  /// Nothing if it is no time. Of a local time that occurs twice, the first that is later than `after`.
  std::optional<Time> read(std::string_view content, Time after, NumberCells& numbers);

  /// Lets the parser take the cells that look like this one, which has just given `time`. False if it cannot.
  bool teach(RowParser& parser, RowParser::Frame& frame, std::string_view cell, Time time) const;

  /// Such as "Unix milliseconds".
  [[nodiscard]] std::string describe() const;
  [[nodiscard]] bool are_unix_seconds() const { return kind_ == Kind::numbers && exponent_ == 6; }

  /// What has been assumed of its dates, or nothing.
  [[nodiscard]] std::string doubt() const;

 private:
  enum class Kind { numbers, days, dates };

  void choose_unit(const Hints& hints, const std::vector<double>& numbers);
  Time place(const WrittenDate& date, Time after);

  const TableOptions& options_;
  Kind kind_ = Kind::numbers;
  int exponent_ = 6;
  bool counts_from_zero_ = false;
  bool lacks_zone_ = false;
  bool is_order_guessed_ = false;
  DateOrder order_ = DateOrder::unknown;
  Time zero_{};
  std::optional<Micros> assumed_offset_;
  std::optional<std::chrono::days> first_day_;
};

}  // namespace powermeter
