#include "analysis/logs/time_spec.hpp"

#include <date/date.h>

#include <algorithm>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"

namespace powermeter {

namespace {

std::optional<TimeZone>& shown_zone() {
  static std::optional<TimeZone> zone;
  return zone;
}

/// A zone maps local times, so this looks for the one that maps back.
std::chrono::seconds offset_at(const TimeZone& zone, std::chrono::seconds moment) {
  for (const int days : {-1, 0, 1}) {
    for (const std::chrono::seconds offset : zone.offsets_at(moment + std::chrono::days(days))) {
      const std::vector<std::chrono::seconds> there = zone.offsets_at(moment + offset);
      if (std::count(there.begin(), there.end(), offset) > 0) return offset;
    }
  }
  return {};
}

}  // namespace

void show_times_in(TimeZone zone) {
  shown_zone() = std::move(zone);
}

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
  const auto minutes = std::chrono::floor<std::chrono::minutes>(
      shown_zone() ? offset_at(shown_zone().value(), std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()))
                   : std::chrono::seconds());
  const auto away = std::abs(minutes.count());
  return date::format("%FT%T", std::chrono::floor<milliseconds>(time + minutes)) +
         (away == 0 ? "Z" : fmt::format("{}{:02}:{:02}", minutes.count() < 0 ? '-' : '+', away / 60, away % 60));
}

}  // namespace powermeter
