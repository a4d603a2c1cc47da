#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "analysis/energy/figures.hpp"

namespace powermeter {

/// The energy rule, applied to one meter's rows in one pass, for any number of windows.
///
/// A window is a set of spans, which must be known before the rows that cover them are added. Window 0 is the whole.
/// Whether a long interval is a hole depends on the median interval, so those wait until a window is taken, or until
/// there are many. Then the median so far has to do, and `finish` tells whether it did.
class EnergyAccount {
 public:
  using WindowId = std::size_t;

  /// `columns` are those of the batches that count. Counts of 0 and `max_count` are clipped. `period` is the median
  /// interval, if an earlier pass has found it.
  EnergyAccount(std::vector<std::size_t> columns, int max_count, std::optional<std::chrono::microseconds> period = {});

  /// Spans of a window must not overlap, and come in order. One that is never ended has no end.
  void begin_span(WindowId window, Time from);
  void end_span(WindowId window, Time to);

  void add(const Batch& batch);

  /// No more rows come. Returns false if their median would have decided a long interval otherwise.
  bool finish();

  /// Whether no later row can add to the time up to `end`.
  [[nodiscard]] bool has_passed(Time end);

  [[nodiscard]] std::uint64_t rows() const { return first_row_ ? intervals_.count() + 1 : 0; }

  /// Removes a window, whose spans last `seconds` in all. Of the sum, only the percentiles are filled in.
  MeterFigures take(WindowId window, double seconds);

  /// From where the first value's period begins to the last row. Nothing until there are two rows.
  [[nodiscard]] std::optional<Span> extent();
  /// Until `finish`, the median as of some rows ago.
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
    LoneValueFinder finder;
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

  /// What was decided on which periods.
  struct Decisions {
    std::optional<std::chrono::microseconds> first_period;
    std::chrono::microseconds least_period = std::chrono::microseconds::max();
    std::chrono::microseconds most_period{};
    std::chrono::microseconds shortest_hole = std::chrono::microseconds::max();
    std::chrono::microseconds longest_bridged{};
  };

  void find_reached_spans(const Batch& batch);
  void cut_pieces(const Batch& batch, std::size_t column);
  void keep_lone(LoneValue value, std::size_t column);
  void bill(Window& window, const Span& span, std::size_t column, std::span<const Piece> pieces);
  void count_flaws(Window& window, const Span& span, const Batch& batch);
  void coarsen_long_sections();
  void decide_long_intervals();
  void decide(Piece& piece, std::chrono::microseconds usual);
  [[nodiscard]] std::chrono::microseconds median_interval() const;

  std::vector<std::size_t> sources_;
  int max_count_;
  std::vector<Column> columns_;  // The lines, then their sum.
  std::map<WindowId, Window> windows_;
  std::optional<Time> first_row_;
  Time last_row_ = Time::min();
  Distribution intervals_;  // In milliseconds.
  std::chrono::microseconds period_;
  bool is_period_final_;
  std::uint64_t intervals_behind_period_ = 0;
  std::size_t undecided_ = 0;
  Decisions decided_;
  std::set<std::pair<Time, Time>> holes_;
  std::vector<LoneValue> lone_values_;

  std::vector<std::pair<Window*, Span>> reached_;
  std::vector<double> row_sums_;
  std::vector<Piece> pieces_;
};

}  // namespace powermeter
