#pragma once

#include <cmath>
#include <optional>
#include <span>

#include "drivers/base/time_span.hpp"
#include "drivers/stream/rows.hpp"

namespace powermeter {

/// How a line's watts in a slice are known. The shares are of the slice's time. They are 0 or 1 unless it is a mean.
struct Cover {
  double measured = 0;
  double estimated = 0;  ///< Bridged by a later value.
  bool is_own = false;   ///< The watts are a value of the slice's own row.
  bool is_clipped = false;
  bool is_column = true;  ///< False before a line was added, and after it was renamed or removed.

  /// The share whose joules count.
  [[nodiscard]] double counted() const { return measured + estimated; }
};

inline constexpr Cover fully_measured{.measured = 1, .is_own = true};

/// A line with no value adds nothing, and shows in the coverage. `sum` is NaN until one has a value.
inline void add_known(double& sum, double term) {
  if (!std::isnan(term)) sum = std::isnan(sum) ? term : sum + term;
}

/// A stretch of time in which each line has one value by the energy rule, or NaN for none.
struct Slice {
  Span span;
  std::span<const double> watts;
  std::span<const Cover> covers{};          ///< Empty if all are `fully_measured`.
  std::uint32_t rows = 1;                   ///< How many end within it: none in a gap, and many if it is folded.
  bool is_hole = false;                     ///< The meter gave no rows at all.
  std::size_t summed_lines = watts.size();  ///< The total is of this many, from the first.

  [[nodiscard]] const Cover& cover(std::size_t line) const { return covers.empty() ? fully_measured : covers[line]; }

  /// The total counts while any of its lines does. It is its row's own only if none of them is missing.
  [[nodiscard]] Cover total_cover() const;

  /// Lines with no value add nothing. NaN if none has one.
  [[nodiscard]] double total_watts() const;
};

/// Slices that follow one another without a break.
class Slices {
 public:
  Slices(std::size_t lines, std::size_t summed_lines) : lines_(lines), summed_lines_(summed_lines) {}

  [[nodiscard]] std::size_t size() const { return heads_.size(); }
  [[nodiscard]] Span span() const { return {heads_.front().span.from, heads_.back().span.to}; }

  Slice operator[](std::size_t index) const {
    const Head& head = heads_[index];
    const std::span<const Cover> covers =
        head.covers_at == plain ? std::span<const Cover>() : std::span(&covers_[head.covers_at], lines_);
    return {head.span, {&watts_[head.watts_at], lines_}, covers, head.rows, head.is_hole, summed_lines_};
  }

  /// How many end no later than `time`.
  [[nodiscard]] std::size_t count_until(Time time) const;

  /// Calls `visit` with each one that reaches into `window`.
  template <typename Visit>
  void for_each(const Span& window, Visit visit) const {
    for (std::size_t index = count_until(window.from); index < size() && heads_[index].span.from < window.to; ++index)
      visit((*this)[index]);
  }

  void add(const Slice& slice);
  void clear();

  /// Gives a line these watts throughout `span`, cutting slices at its edges. Those must have covers.
  void fill(std::size_t line, const Span& span, double watts, const Cover& cover);

  /// Replaces `out` with the first `count`, and removes those.
  void move_first(std::size_t count, Slices& out);

 private:
  static constexpr std::size_t plain = ~std::size_t{0};

  struct Head {
    Span span;
    std::size_t watts_at = 0;
    std::size_t covers_at = plain;
    std::uint32_t rows = 0;
    bool is_hole = false;
  };

  void cut_at(Time time);

  std::size_t lines_;
  std::size_t summed_lines_;
  std::vector<Head> heads_;
  Cells<double> watts_;
  std::vector<Cover> covers_;
};

/// Gives slices one at a time.
class SliceCursor {
 public:
  /// `read` gives the next ones, which last until its next call, or null at the end.
  explicit SliceCursor(std::function<const Slices*()> read) : read_(std::move(read)) {}

  /// Nothing at the end. It lasts until the call after `pop`.
  std::optional<Slice> peek() {
    while (!has_ended_ && (slices_ == nullptr || next_ == slices_->size())) {
      slices_ = read_();
      next_ = 0;
      has_ended_ = slices_ == nullptr;
    }
    return has_ended_ ? std::nullopt : std::optional((*slices_)[next_]);
  }

  void pop() { ++next_; }

 private:
  std::function<const Slices*()> read_;
  const Slices* slices_ = nullptr;
  std::size_t next_ = 0;
  bool has_ended_ = false;
};

}  // namespace powermeter
