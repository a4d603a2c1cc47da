#pragma once

// From readings to joules, with no memory of past ones. Times are microseconds of any clock that only rises.

#include <algorithm>
#include <cstdint>

namespace powermeter {

/// The longest interval between two readings that is no hole.
constexpr std::int64_t longest_bridge_micros(std::int64_t period) {
  return std::max<std::int64_t>(1'000'000, 3 * period);
}

/// Whether readings are missing in an interval.
constexpr bool lacks_readings(std::int64_t interval, std::int64_t period) {
  return 4 * interval > 7 * period;
}

/// Times frames that are seen late, or several at once. A frame comes no later than the meter's pace allows.
class FrameTimer {
 public:
  /// The meter may be up to 6% slower than that, or any faster.
  constexpr explicit FrameTimer(std::int64_t period) : period_(period) {}

  /// `frames_lost` are those that are known to be missing before this one.
  constexpr std::int64_t time_frame(std::int64_t now, std::uint32_t frames_lost = 0) {
    const std::int64_t latest = last_ + (period_ + (period_ >> 4) + 1) * (frames_lost + 1);
    last_ = !has_begun_ || now - latest > longest_bridge_micros(period_) ? now : std::min(now, latest);
    has_begun_ = true;
    return last_;
  }

 private:
  std::int64_t period_;
  std::int64_t last_ = 0;
  bool has_begun_ = false;
};

/// Adds up one line or one total by the energy rule, in integers. A reading stands for the time since the one before.
class JouleCounter {
 public:
  /// `period` is the usual time between readings.
  constexpr explicit JouleCounter(std::int64_t period) : period_(period) {}

  /// One reading may stand for up to 9 MJ, and all for a million times that.
  constexpr void add(std::int64_t time, std::int64_t microwatts) {
    const std::int64_t interval = measured_ == 0 ? period_ : time - last_;
    const std::int64_t measured = lacks_readings(interval, period_) ? period_ : interval;
    const bool is_hole = interval > longest_bridge_micros(period_);
    last_ = time;
    measured_ += measured;
    (is_hole ? missing_ : estimated_) += interval - measured;
    low_picojoules_ += microwatts * (is_hole ? period_ : interval);
    high_picojoules_ += low_picojoules_ >> low_bits;
    low_picojoules_ &= (std::int64_t{1} << low_bits) - 1;
  }

  [[nodiscard]] constexpr std::int64_t microjoules() const {
    return high_picojoules_ / million * (1 << low_bits) +
           (high_picojoules_ % million * (1 << low_bits) + low_picojoules_) / million;
  }
  [[nodiscard]] constexpr double joules() const { return static_cast<double>(microjoules()) / million; }

  [[nodiscard]] constexpr std::int64_t measured_micros() const { return measured_; }
  /// In which readings were missing, and the next one stood for them. Its joules count.
  [[nodiscard]] constexpr std::int64_t estimated_micros() const { return estimated_; }
  /// In holes, which have no energy.
  [[nodiscard]] constexpr std::int64_t missing_micros() const { return missing_; }

 private:
  // Picojoules fill 64 bits at 9 MJ, and carrying by shifts needs no division for each reading.
  static constexpr int low_bits = 20;
  static constexpr std::int64_t million = 1'000'000;

  std::int64_t period_;
  std::int64_t last_ = 0;
  std::int64_t high_picojoules_ = 0;
  std::int64_t low_picojoules_ = 0;
  std::int64_t measured_ = 0;
  std::int64_t estimated_ = 0;
  std::int64_t missing_ = 0;
};

}  // namespace powermeter
