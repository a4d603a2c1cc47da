#pragma once

#include <span>
#include <vector>

#include "drivers/timing/frame_clock.hpp"

namespace powermeter {

/// Times have six decimals and must rise, which sets the highest rate.
inline constexpr double shortest_period_seconds = 1e-6;
/// A fitted period may be a tick of a meter's own clock, on a crystal that runs fast.
inline constexpr double shortest_fitted_seconds = 1e-10;
inline constexpr double longest_period_seconds = 3600;
inline constexpr double widest_crystal_error = 0.03;

/// The fit: the line under the recent points of (frames so far, arrival time). A link can delay bytes but never hasten
/// them, so this lower envelope is when they were sent.
class Envelope {
 public:
  /// `is_sparse` says that the line is silent between frames.
  Envelope(double period_seconds, bool is_sparse);

  /// Forgets every point. The slope is kept until new ones span about as long as it was measured over.
  void restart(double period_seconds, double measured_over_seconds);

  /// Positions must not fall.
  void add(std::span<const Observation> arrivals);

  /// Moves the line and its points later, keeping the slope.
  void delay(double seconds);

  [[nodiscard]] double time_at(double position) const {
    return anchor_.seconds + (position - anchor_.position) * period_;
  }
  [[nodiscard]] double position_at(double seconds) const {
    return anchor_.position + (seconds - anchor_.seconds) / period_;
  }
  [[nodiscard]] double lateness(const Observation& arrival) const {
    return arrival.seconds - time_at(arrival.position);
  }
  [[nodiscard]] double period_seconds() const { return period_; }
  [[nodiscard]] double span_seconds() const;
  [[nodiscard]] bool has_own_slope() const { return points_.size() >= 3 && span_seconds() >= least_span_seconds_; }

  /// Whether a slope that was measured over so many frames can be the meter's, and not just the link's.
  [[nodiscard]] bool is_credible(double period_seconds, double frames) const;

  /// The position of the newest point that is at most `seconds` above the line.
  [[nodiscard]] double last_position_within(double seconds) const;

 private:
  struct Point {
    double position = 0;
    double seconds = 0;
  };

  bool add(Point point);
  void refit();

  std::vector<Point> points_;
  std::vector<Point> hull_;
  Point anchor_;
  double nominal_;
  double period_;
  bool is_sparse_;
  double least_span_seconds_ = 0;
  double last_bucket_began_ = 0;
};

/// Reorders `values`, which must not be empty.
double median(std::span<double> values);

/// The slope between arrivals a few apart, which steps here and there cannot tilt. If a third of those slopes are near
/// `likely_period`, they are taken to be the ones with no step.
std::optional<double> measure_period(std::span<const Observation> arrivals, double likely_period = 0);

}  // namespace powermeter
