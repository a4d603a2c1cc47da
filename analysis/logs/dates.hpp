#pragma once

// Dates as tools and spreadsheets write them, and time zones. Everything throws `InputError`.

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "drivers/base/time_span.hpp"

namespace powermeter {

struct TimeZone {
  /// For a local time in seconds since 1970, in the order of the moments that it may be: none if summer time skips it,
  /// and two if it repeats it.
  std::function<std::vector<std::chrono::seconds>(std::chrono::seconds)> offsets_at;
  std::string name{};  ///< Empty for the local zone.

  /// UTC, an offset such as +01:00, a name such as Europe/Berlin, or a POSIX rule.
  static TimeZone named(const std::string& name);
  /// That of $TZ, or else the machine's. It is looked up only once a time needs it.
  static TimeZone local();
};

enum class DateOrder { unknown, day_first, month_first };

struct WrittenDate {
  /// Since 1970, if its day comes first, and if its month does. They are equal where the text leaves no doubt.
  std::optional<std::chrono::days> day_first;
  std::optional<std::chrono::days> month_first;
  std::optional<Micros> time_of_day{};
  std::optional<std::chrono::minutes> utc_offset{};

  /// A date, a time of day, or both.
  static std::optional<WrittenDate> scan(std::string_view text);
  /// As spreadsheets count, from the end of 1899.
  static WrittenDate of_serial(double days);

  [[nodiscard]] bool has_day() const { return day_first || month_first; }

  /// The moments that it may be, in order. `zone` is for one with no offset of its own.
  [[nodiscard]] std::vector<Time> moments(const TimeZone& zone, DateOrder order) const;
};

/// The order that some of these dates show, as 13/01/2026 does.
DateOrder order_shown_by(std::span<const WrittenDate> dates);

/// Throws unless there is just one.
Time only_moment(const std::vector<Time>& moments);

/// Nothing unless the text has a day, and leaves no doubt which.
std::optional<Time> parse_date(std::string_view text, const TimeZone& zone);

/// Whether a number could be a spreadsheet's count of days, between 1982 and 2064.
inline bool may_be_serial_day(double number) {
  return number >= 30000 && number <= 60000;
}

}  // namespace powermeter
