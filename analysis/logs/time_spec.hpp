#pragma once

#include "analysis/logs/dates.hpp"

namespace powermeter {

/// A moment, as a user names it.
struct TimeSpec {
  enum class Base { epoch, first_row, last_row };

  Base base = Base::epoch;
  std::chrono::microseconds offset{};

  /// Unix seconds; ISO 8601, in local time unless it has a zone; or "10s" after the first row, "-10s" before the last.
  /// Throws `InputError`.
  static TimeSpec parse(std::string_view text);
};

/// ISO 8601, or seconds for a log that is timed from 0.
std::string format_time(Time time);

/// In place of UTC, for all that the process prints. Call it before any thread starts.
void show_times_in(TimeZone zone);

/// Whether this is no date, but a time in a log that is timed from 0.
inline bool is_near_zero(Time time) {
  return time < Time(std::chrono::days(365));
}

}  // namespace powermeter
