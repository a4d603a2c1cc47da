#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "analysis/energy/figures.hpp"

namespace powermeter {

/// The energy rule, applied to one meter's rows in one pass, for any number of windows.
///
/// A window is a set of spans, which must be known before the rows that cover them are added. Whether a long interval
/// is a hole depends on the median interval, so those wait until a window is taken, or until there are many.
class EnergyAccount {
 public:
  using WindowId = std::size_t;

  /// `columns` are those of the batches that count. Counts of 0 and `max_count` are clipped.
  EnergyAccount(std::vector<std::size_t> columns, int max_count);

  /// Spans of a window must not overlap, and come in order. One that is never ended has no end.
  void begin_span(WindowId window, Time from);
  void end_span(WindowId window, Time to);

  void add(const Batch& batch);

  /// Whether no later row can add to the time up to `end`.
  [[nodiscard]] bool has_passed(Time end);

  /// Whether `take` would have to decide on a long interval, which more rows could decide better.
  [[nodiscard]] bool has_long_intervals(WindowId window) const;

  /// Removes a window, whose spans last `seconds` in all. Of the sum, only the percentiles are filled in.
  MeterFigures take(WindowId window, double seconds);

  /// From where the first value's period begins to the last row. Nothing until there are two rows.
  [[nodiscard]] std::optional<Span> extent();
  [[nodiscard]] std::chrono::microseconds period();

  /// The first thousand that have been decided, of any line, in order.
  [[nodiscard]] std::vector<Span> holes() const;

 private:
  struct Piece {
    Time from;
    Time to;
    double watts = 0;
  };

  struct Column {
    Time previous = Time::min();
    std::vector<Piece> undecided;
  };

  struct Sum {
    double microjoules = 0;
    std::chrono::microseconds covered{};
    std::uint64_t missing = 0;
    std::uint64_t clipped = 0;
    Distribution watts;
    Time last_counted = Time::min();
  };

  struct Window {
    std::vector<Span> spans;
    std::size_t passed_spans = 0;
    std::vector<Sum> sums;  // Made when first needed.
  };

  void find_reached_spans(const Batch& batch);
  void cut_pieces(const Batch& batch, std::size_t column);
  void bill(Window& window, const Span& span, std::size_t column, std::span<const Piece> pieces);
  void count_flaws(Window& window, const Span& span, const Batch& batch);
  void decide_long_intervals();

  std::vector<std::size_t> sources_;
  int max_count_;
  std::vector<Column> columns_;  // The lines, then their sum.
  std::map<WindowId, Window> windows_;
  std::optional<Time> first_row_;
  Time last_row_ = Time::min();
  Distribution intervals_;  // In milliseconds.
  std::chrono::microseconds period_{};
  std::uint64_t intervals_behind_period_ = 0;
  std::size_t undecided_ = 0;
  std::set<std::pair<Time, Time>> holes_;

  std::vector<std::pair<Window*, Span>> reached_;
  std::vector<double> row_sums_;
  std::vector<Piece> pieces_;
};

}  // namespace powermeter
