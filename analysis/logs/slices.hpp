#pragma once

#include <optional>
#include <span>
#include <vector>

#include "analysis/logs/log_set.hpp"

namespace powermeter {

/// A stretch of time in which each line has one value by the energy rule, or NaN for none.
struct Slice {
  Span span;
  std::span<const double> watts;
};

/// Gives a meter's rows as slices, in order. Holes lie between them. Unless the meter has its
/// `period`, they are judged by that of the first rows.
class SliceReader {
 public:
  /// With `keeps_rows_whole`, a value after its line's own hole stands for no more than its row's interval.
  SliceReader(LogSet& logs, LogSet::Meter& meter, bool keeps_rows_whole = false);

  /// Nothing at the end. It is valid until the call after `pop`. Throws `InputError`.
  std::optional<Slice> peek() {
    if (next_ == settled_ && !refill()) return std::nullopt;
    return Slice{spans_[next_], std::span(watts_).subspan(next_ * lines(), lines())};
  }
  void pop() { ++next_; }
  /// Gives the meter its `period`, if the median of all rows so far would have judged them otherwise.
  void conclude();

  [[nodiscard]] std::size_t lines() const { return previous_.size(); }
  static std::chrono::microseconds period_of(const LogSet::Meter& meter);

 private:
  bool refill();
  void add_row(const Batch& batch, std::size_t row);
  void resume(std::size_t line);

  LogSet* logs_;
  LogSet::Meter* meter_;
  std::chrono::microseconds period_;
  Time last_row_;
  std::vector<Time> previous_;  // Each line's last value.
  bool keeps_rows_whole_;
  std::uint64_t rows_ = 0;
  Distribution intervals_;  // In milliseconds.
  bool has_ended_ = false;
  std::vector<Span> spans_;
  std::vector<double> watts_;
  std::size_t next_ = 0;
  std::size_t settled_ = 0;  // A later value may still stand for the missing ones of those after.
};

}  // namespace powermeter
