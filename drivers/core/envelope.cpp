#include "drivers/core/envelope.hpp"

#include <algorithm>
#include <cmath>

namespace powermeter {
namespace {

// Long enough to average the jitter out, short enough to follow a crystal that warms up.
constexpr double window_seconds = 10;
constexpr std::size_t fewest_points = 8;
constexpr std::size_t most_points = 256;
constexpr double widest_bucket_seconds = 0.08;
constexpr double shortest_slope_seconds = 0.18;
constexpr double shortest_bend_seconds = 0.6;

}  // namespace

Envelope::Envelope(double period_seconds) : period_(period_seconds) {
  points_.reserve(most_points + 1);
  hull_.reserve(most_points + 1);
}

void Envelope::restart(double period_seconds) {
  points_.clear();
  period_ = period_seconds;
}

void Envelope::add(double position, double seconds) {
  // Keep the lowest point of each bucket, so that the window's length does not depend on how often we read.
  const double bucket_seconds = std::min(span_seconds() / 32, widest_bucket_seconds);
  if (!points_.empty() && (seconds < last_bucket_began_ + bucket_seconds || position <= points_.back().position)) {
    Point& last = points_.back();
    if (seconds - last.seconds >= (position - last.position) * period_) return;
    last = {position, seconds};
  } else {
    points_.push_back({position, seconds});
    last_bucket_began_ = seconds;
  }
  while (points_.size() > most_points || (points_.size() > fewest_points && span_seconds() > window_seconds)) {
    points_.erase(points_.begin());
  }
  refit();
}

bool Envelope::bend_to(double position, double seconds, double allowance_seconds, double likely_period) {
  const auto is_old = [&](const Point& point) {
    return (position - point.position) * period_ >= shortest_bend_seconds;
  };
  const auto last_old = std::find_if(hull_.rbegin(), hull_.rend(), is_old);
  const Point from = last_old != hull_.rend() ? *last_old : hull_.front();
  const double period = (seconds - from.seconds) / (position - from.position);
  const auto is_under = [&](const Point& point) {
    return point.position > from.position &&
           point.seconds < from.seconds + (point.position - from.position) * period - allowance_seconds;
  };
  if (!(std::min(std::fabs(period / period_ - 1), std::fabs(period / likely_period - 1)) < 0.01) ||
      std::any_of(hull_.begin(), hull_.end(), is_under))
    return false;
  restart(period);
  add(from.position, from.seconds);
  add(position, seconds);
  return true;
}

void Envelope::delay(double seconds) {
  for (Point& point : points_) point.seconds += seconds;
  for (Point& point : hull_) point.seconds += seconds;
  anchor_.seconds += seconds;
}

double Envelope::span_seconds() const {
  return points_.empty() ? 0 : (points_.back().position - points_.front().position) * period_;
}

// Of all lines under the points, the closest to them on average is the edge of their hull at their mean position.
void Envelope::refit() {
  hull_.clear();
  double mean_position = 0;
  const auto slope = [](const Point& from, const Point& to) {
    return (to.seconds - from.seconds) / (to.position - from.position);
  };
  const auto is_dent = [](const Point& a, const Point& b, const Point& c) {
    return (b.seconds - a.seconds) * (c.position - a.position) >= (c.seconds - a.seconds) * (b.position - a.position);
  };
  for (const Point& point : points_) {
    while (hull_.size() >= 2 && is_dent(hull_[hull_.size() - 2], hull_.back(), point)) hull_.pop_back();
    hull_.push_back(point);
    mean_position += point.position;
  }
  mean_position /= static_cast<double>(points_.size());

  if (points_.size() >= 3 && span_seconds() >= shortest_slope_seconds) {
    std::size_t edge = 1;
    while (edge + 1 < hull_.size() && hull_[edge].position < mean_position) ++edge;
    // One late point among few, or points that came in one burst, say nothing of the pace.
    const double measured = slope(hull_[edge - 1], hull_[edge]);
    const double most_change = points_.size() < fewest_points ? 1.05 : 2;
    if (measured > period_ / most_change && measured < period_ * most_change) {
      period_ = std::clamp(measured, shortest_fitted_seconds, longest_period_seconds);
    }
  }
  anchor_ = hull_.front();
  for (const Point& point : hull_) {
    if (point.seconds < time_at(point.position)) anchor_ = point;
  }
}

}  // namespace powermeter
