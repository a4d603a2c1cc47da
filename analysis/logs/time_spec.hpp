#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <powermeter/samples.hpp>

namespace powermeter {

struct TimeZone {
  /// For a local time in seconds since 1970. Throws `InputError` for one that summer time repeats or skips.
  std::function<std::chrono::seconds(std::chrono::seconds)> utc_offset_at;

  /// UTC, an offset such as +01:00, a name such as Europe/Berlin, or a POSIX rule. Throws `InputError`.
  static TimeZone named(const std::string& name);
  /// That of $TZ, or else the machine's. It is looked up only once a time needs it.
  static TimeZone local();
};

/// An ISO 8601 date, with or without a time. `zone` is for one that has no offset of its own.
std::optional<Time> parse_date(std::string_view text, const TimeZone& zone);

/// A moment, as a user names it.
struct TimeSpec {
  enum class Base { epoch, first_row, last_row };

  Base base = Base::epoch;
  std::chrono::microseconds offset{};

  /// Unix seconds; ISO 8601, in local time unless it has a zone; or "10s" after the first row, "-10s" before the last.
  /// Throws `InputError`.
  static TimeSpec parse(std::string_view text);
};

/// ISO 8601 in UTC, or seconds for a log that is timed from 0.
std::string format_time(Time time);

/// Whether this is no date, but a time in a log that is timed from 0.
inline bool is_near_zero(Time time) {
  return time < Time(std::chrono::days(365));
}

}  // namespace powermeter
