#include "drivers/timing/envelope.hpp"

#include <algorithm>
#include <cmath>

namespace powermeter {
namespace {

// Long enough to average the jitter out, short enough to follow a crystal that warms up.
constexpr double window_seconds = 10;
constexpr std::size_t fewest_points = 8;
constexpr std::size_t most_points = 256;
constexpr double widest_bucket_seconds = 0.08;
constexpr double shortest_slope_seconds = 0.1;

}  // namespace

Envelope::Envelope(double period_seconds, bool is_sparse)
    : nominal_(period_seconds), period_(period_seconds), is_sparse_(is_sparse) {
  points_.reserve(most_points + 1);
  hull_.reserve(most_points + 1);
}

void Envelope::restart(double period_seconds, double measured_over_seconds) {
  points_.clear();
  period_ = period_seconds;
  least_span_seconds_ = std::clamp(0.7 * measured_over_seconds, shortest_slope_seconds, window_seconds / 2);
}

void Envelope::add(std::span<const Observation> arrivals) {
  bool has_changed = false;
  for (const Observation& arrival : arrivals) {
    // One that we were not waiting for is late by our own doing. It has to do only while there is nothing better.
    const bool has_better = !points_.empty() && arrival.seconds - points_.back().seconds < window_seconds / 7;
    if (arrival.delivery != Delivery::fresh && has_better && lateness(arrival) > 0) continue;
    has_changed = add({arrival.position, arrival.seconds}) || has_changed;
  }
  if (has_changed) refit();
}

/// Returns whether it was kept.
bool Envelope::add(Point point) {
  // Keep the lowest point of each bucket, so that the window's length does not depend on how often we read.
  const double bucket_seconds = std::min(span_seconds() / 32, widest_bucket_seconds);
  if (!points_.empty() &&
      (point.seconds < last_bucket_began_ + bucket_seconds || point.position <= points_.back().position)) {
    Point& last = points_.back();
    const bool is_lower = point.seconds - last.seconds < (point.position - last.position) * period_;
    if (is_lower) last = point;
    return is_lower;
  }
  points_.push_back(point);
  last_bucket_began_ = point.seconds;
  while (points_.size() > most_points || (points_.size() > fewest_points && span_seconds() > window_seconds)) {
    points_.erase(points_.begin());
  }
  return true;
}

void Envelope::delay(double seconds) {
  for (Point& point : points_) point.seconds += seconds;
  anchor_.seconds += seconds;
}

double Envelope::last_position_within(double seconds) const {
  const auto is_within = [&](const Point& point) { return point.seconds - time_at(point.position) <= seconds; };
  const auto found = std::find_if(points_.rbegin(), points_.rend(), is_within);
  return found != points_.rend() ? found->position : anchor_.position;
}

bool Envelope::is_credible(double period_seconds, double frames) const {
  // A long cycle is off its setting by up to a period of the mains.
  const double usual_error = std::max(widest_crystal_error * nominal_, nominal_ >= 0.25 ? 0.025 : 0);
  // Frames that wait ever less, or ever longer, for the link's next batch look like another pace. But that cannot add
  // up to more than a period.
  const double change = std::fabs(period_seconds - period_);
  return !is_sparse_ || std::fabs(period_seconds - nominal_) <= usual_error ||
         change <= widest_crystal_error * period_ || change * frames > 1.25 * period_;
}

double Envelope::span_seconds() const {
  return points_.empty() ? 0 : (points_.back().position - points_.front().position) * period_;
}

// Of all lines under the points, the highest on average over their span is the edge of their hull at its middle.
void Envelope::refit() {
  hull_.clear();
  const auto is_dent = [](const Point& a, const Point& b, const Point& c) {
    return (b.seconds - a.seconds) * (c.position - a.position) >= (c.seconds - a.seconds) * (b.position - a.position);
  };
  for (const Point& point : points_) {
    while (hull_.size() >= 2 && is_dent(hull_[hull_.size() - 2], hull_.back(), point)) hull_.pop_back();
    hull_.push_back(point);
  }
  double middle = (points_.front().position + points_.back().position) / 2;
  // Once the reader sleeps, a few points span much time. They may all be late.
  if (points_.size() > 2 * fewest_points) middle = std::min(middle, points_[points_.size() - fewest_points].position);

  if (has_own_slope()) {
    std::size_t edge = 1;
    while (edge + 1 < hull_.size() && hull_[edge].position < middle) ++edge;
    const double frames = hull_[edge].position - hull_[edge - 1].position;
    const double measured = (hull_[edge].seconds - hull_[edge - 1].seconds) / frames;
    if (is_credible(measured, frames) && measured > period_ / 2) {
      period_ = std::clamp(measured, shortest_fitted_seconds, longest_period_seconds);
    }
  }
  anchor_ = hull_.front();
  for (const Point& point : hull_) {
    if (point.seconds < time_at(point.position)) anchor_ = point;
  }
}

double median(std::span<double> values) {
  const auto middle = values.begin() + static_cast<std::ptrdiff_t>((values.size() - 1) / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

std::optional<double> measure_period(std::span<const Observation> arrivals, double likely_period) {
  const std::size_t lag = std::clamp<std::size_t>(arrivals.size() / 4, 1, 6);
  std::vector<std::pair<double, double>> strides;  // Frames and seconds.
  std::vector<double> values;
  for (std::size_t at = lag; at < arrivals.size(); ++at) {
    const double frames = arrivals[at].position - arrivals[at - lag].position;
    const double seconds = arrivals[at].seconds - arrivals[at - lag].seconds;
    if (frames <= 0 || seconds <= 0) continue;
    strides.emplace_back(frames, seconds);
    values.push_back(seconds / frames);
  }
  if (strides.size() < 2) return std::nullopt;
  const auto is_unlikely = [&](double slope) {
    return std::fabs(slope - likely_period) > 2 * widest_crystal_error * likely_period;
  };
  if (3 * std::ranges::count_if(values, is_unlikely) <= 2 * std::ssize(values)) std::erase_if(values, is_unlikely);
  const double rough = median(values);

  // That is only as fine as the link's packets. In the sum of the strides that hold no step, their errors cancel.
  const auto error_of = [&](const auto& stride) { return std::fabs(stride.second - stride.first * rough); };
  values.resize(strides.size());
  std::ranges::transform(strides, values.begin(), error_of);
  std::ranges::sort(values);
  const double most_error = 6 * values[values.size() / 4] + 0.0011;
  double frames = 0;
  double seconds = 0;
  for (const auto& stride : strides) {
    frames += error_of(stride) <= most_error ? stride.first : 0;
    seconds += error_of(stride) <= most_error ? stride.second : 0;
  }
  return std::clamp(seconds / frames, shortest_fitted_seconds, longest_period_seconds);
}

}  // namespace powermeter
