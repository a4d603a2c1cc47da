#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include <powermeter/samples.hpp>

namespace powermeter {

/// One value far from its neighbours. It may be a real spike or a flipped bit, and nothing in the data says which.
struct LoneValue {
  Time time;
  double watts = 0;
  double neighbour_watts = 0;
  double joules = 0;  ///< What it adds to those of its neighbours' level.
  std::size_t line = 0;
};

/// Follows the values of one line.
class LoneValueFinder {
 public:
  /// Returns the value before this one, if that was lone.
  std::optional<LoneValue> add(Time time, double watts) {
    const double step = std::fabs(watts - last_);
    std::optional<LoneValue> lone;
    // A quick test that all but lone values fail.
    if (step > least_watts && 4 * step > std::fabs(watts) && !(step <= least_spreads * std::fabs(watts - second_last_)))
      lone = judge_last(*this, time, watts);
    third_last_ = second_last_;
    second_last_ = last_;
    last_ = watts;
    second_last_time_ = last_time_;
    last_time_ = time;
    return lone;
  }

  /// The newest value, if it is lone although none follows yet.
  [[nodiscard]] std::optional<LoneValue> finish() const {
    return judge_last(*this, last_time_ + std::chrono::days(1), std::nan(""));
  }

 private:
  static constexpr double least_watts = 1;
  static constexpr double least_spreads = 5;

  // By value, so that a loop can keep its finder in registers.
  static std::optional<LoneValue> judge_last(LoneValueFinder finder, Time next_time, double next_watts);

  double third_last_ = std::nan("");
  double second_last_ = std::nan("");
  double last_ = std::nan("");
  Time second_last_time_{};
  Time last_time_{};
};

/// Adds it to a list that keeps those with the most joules, the most first.
void keep_if_weighty(std::vector<LoneValue>& weightiest, const LoneValue& value);

/// A warning about those of such a list that move `joules` by over 0.1%, or nothing. `names` are those of the lines.
std::string describe_lone_values(std::span<const LoneValue> values, double joules, std::span<const std::string> names);

}  // namespace powermeter
