#pragma once

#include <cstddef>
#include <vector>

namespace powermeter {

/// Times have six decimals and must rise, which sets the highest rate.
inline constexpr double shortest_period_seconds = 1e-6;
/// A fitted period may be that of a meter's own microsecond, on a crystal that runs fast.
inline constexpr double shortest_fitted_seconds = 1e-8;
inline constexpr double longest_period_seconds = 3600;

/// The line under the recent points of (frames so far, arrival time). Delivery can delay bytes but never hasten
/// them, so this lower envelope is when they were sent.
class Envelope {
 public:
  explicit Envelope(double period_seconds);

  /// Forgets every point. Until the new ones span enough time to give a slope, it is `period_seconds`.
  void restart(double period_seconds);

  /// Positions must not fall.
  void add(double position, double seconds);

  /// Begins a new line from an older point to this late one, unless a point between them lies too far under it,
  /// or its slope is near neither the present one nor `likely_period`.
  bool bend_to(double position, double seconds, double allowance_seconds, double likely_period);

  /// Moves the line and its points later, keeping the slope.
  void delay(double seconds);

  [[nodiscard]] double time_at(double position) const {
    return anchor_.seconds + (position - anchor_.position) * period_;
  }
  [[nodiscard]] double position_at(double seconds) const {
    return anchor_.position + (seconds - anchor_.seconds) / period_;
  }
  [[nodiscard]] double period_seconds() const { return period_; }
  [[nodiscard]] double span_seconds() const;

 private:
  struct Point {
    double position = 0;
    double seconds = 0;
  };

  void refit();

  std::vector<Point> points_;
  std::vector<Point> hull_;
  Point anchor_;
  double period_;
  double last_bucket_began_ = 0;
};

}  // namespace powermeter
