#include "analysis/logs/time_spec.hpp"

#include <date/date.h>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"

namespace powermeter {

TimeSpec TimeSpec::parse(std::string_view text) {
  text = trim(text);
  const Base base = text.starts_with('-') ? Base::last_row : Base::first_row;
  if (const std::optional<double> seconds = parse_number(text); seconds && text.find_first_of("+-\xE2") != 0) {
    if (*seconds >= 1e11) throw InputError("expected Unix time in seconds, and this is too large for that");
    return {Base::epoch, to_micros(*seconds)};
  }
  if (const std::optional<Time> time = parse_date(text, TimeZone::local()))
    return {Base::epoch, time->time_since_epoch()};
  if (text.starts_with('+') || text.starts_with('-')) text.remove_prefix(1);
  if (const auto duration = parse_duration(text)) return {base, base == Base::last_row ? -*duration : *duration};
  throw InputError(
      "expected Unix seconds, a date such as 2026-03-01T14:30:00Z, 10s for that long after the first row, or -10s for "
      "that long before the last");
}

std::string format_time(Time time) {
  using std::chrono::milliseconds;
  if (is_near_zero(time)) return fmt::format("{:.3f} s", seconds_between({}, std::chrono::round<milliseconds>(time)));
  return date::format("%FT%TZ", std::chrono::floor<milliseconds>(time));
}

}  // namespace powermeter
