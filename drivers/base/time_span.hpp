#pragma once

#include <algorithm>
#include <cmath>

#include <powermeter/samples.hpp>

namespace powermeter {

using Micros = std::chrono::microseconds;

/// The time after `from`, up to and including `to`.
struct Span {
  Time from;
  Time to;

  [[nodiscard]] Micros length() const { return to - from; }
  [[nodiscard]] bool is_empty() const { return to <= from; }
};

inline constexpr Span all_time{Time::min(), Time::max()};

inline Span overlap_of(const Span& a, const Span& b) {
  return {std::max(a.from, b.from), std::min(a.to, b.to)};
}

/// The first multiple of `step` after `time`.
inline Time next_multiple(Time time, Micros step) {
  return time - (time.time_since_epoch() % step + step) % step + step;
}

inline Time to_time(std::chrono::nanoseconds unix_time) {
  return Time(std::chrono::floor<Micros>(unix_time));
}

inline Micros to_micros(double seconds) {
  return Micros(std::llround(seconds * 1e6));
}

/// Unlike nanoseconds, this holds the span between any two times of a log.
inline double seconds_between(Time from, Time to) {
  return static_cast<double>((to - from).count()) / 1e6;
}

}  // namespace powermeter
