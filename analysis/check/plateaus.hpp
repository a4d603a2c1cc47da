#pragma once

#include <algorithm>
#include <optional>

#include "analysis/check/readings.hpp"

namespace powermeter::check {

/// A stretch of about even power.
struct Plateau {
  ReadingPtr from;
  ReadingPtr to;
  double watts = 0;

  [[nodiscard]] double seconds() const { return seconds_between(from->time, to->time); }
};

/// Cuts steps into plateaus. A new one takes two steps in a row that agree with each other, and not with the old, so
/// a spike makes none, nor does a step that straddles an edge.
class PlateauFinder {
 public:
  /// Steps agree that are within `watts` plus this `share` of the greater.
  PlateauFinder(double watts, double share) : watts_(watts), share_(share) {}

  /// Returns the plateau that has just proved to be over.
  std::optional<Plateau> add(const ReadingPtr& from, const ReadingPtr& to, double watts) {
    if (steps_ > 0 && agree(level_, watts)) {
      level_ += (watts - level_) / static_cast<double>(++steps_);
      left_ = nullptr;
      return std::nullopt;
    }
    const bool is_new = left_ && agree(stray_watts_, watts);
    if (!left_) left_ = from;
    const double level = (std::exchange(stray_watts_, watts) + watts) / 2;
    if (!is_new) return std::nullopt;
    const ReadingPtr began = left_;
    std::optional<Plateau> over = end(to);
    from_ = began;
    level_ = level;
    steps_ = 2;
    return over;
  }

  /// Returns the last plateau, and begins anew.
  std::optional<Plateau> end(const ReadingPtr& last) {
    const ReadingPtr to = left_ ? std::exchange(left_, nullptr) : last;
    return std::exchange(steps_, 0) == 0 ? std::nullopt : std::optional(Plateau{from_, to, level_});
  }

 private:
  [[nodiscard]] bool agree(double a, double b) const {
    return std::fabs(a - b) <= watts_ + share_ * std::max(std::fabs(a), std::fabs(b));
  }

  double watts_;
  double share_;
  ReadingPtr from_;
  double level_ = 0;
  std::size_t steps_ = 0;
  ReadingPtr left_;  // Where the steps stopped agreeing with the level.
  double stray_watts_ = 0;
};

}  // namespace powermeter::check
