#include "analysis/logs/time_spec.hpp"

#include <date/tz.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <filesystem>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"
#include "drivers/base/time_span.hpp"
#include "drivers/stream/input.hpp"

// In release 3.0.1, ptz.h confuses the library's hh_mm_ss with that of C++20.
namespace Posix {
using date::hh_mm_ss;  // NOLINT(misc-unused-using-decls)
}
#include <date/ptz.h>

namespace powermeter {
namespace {

/// Z, UTC, or such as +01, +0100 or +01:00.
std::optional<std::chrono::minutes> parse_utc_offset(std::string_view text) {
  const std::string word = to_lower(text);
  if (word == "z" || word == "utc" || word == "gmt") return std::chrono::minutes(0);
  std::tm fields{};
  const char* const end = ::strptime(word.c_str(), "%z", &fields);
  if (end != word.data() + word.size() || std::abs(fields.tm_gmtoff) >= 86400) return std::nullopt;
  return std::chrono::minutes(fields.tm_gmtoff / 60);
}

/// `zone` points to one of the library's kinds of zone.
template <typename ZonePointer>
TimeZone zone_from(ZonePointer zone) {
  return {[zone](std::chrono::seconds local_time) {
    const date::local_info info = zone->get_info(date::local_seconds(local_time));
    if (info.result == date::local_info::unique) return info.first.offset;
    throw InputError(fmt::format("that local time occurs {}; add its zone, such as Z or +01:00",
                                 info.result == date::local_info::ambiguous ? "twice" : "never"),
                     "unclear_local_time");
  }};
}

/// As the C library finds it. The date library does not look at $TZ.
TimeZone find_local_zone() try {
  const char* const variable = ::secure_getenv("TZ");
  std::string name = variable != nullptr ? variable : "/etc/localtime";
  if (name.starts_with(':')) name.erase(0, 1);
  if (name == "/etc/localtime" && std::filesystem::exists(name)) return zone_from(date::current_zone());
  if (name == "/etc/localtime" || name.empty()) return TimeZone::named("UTC");
  constexpr std::string_view folder = "zoneinfo/";
  const std::size_t at = name.find(folder);
  return TimeZone::named(at == std::string::npos ? name : name.substr(at + folder.size()));
} catch (const std::runtime_error&) {
  throw InputError("the local time zone is unknown; set $TZ to a name such as Europe/Berlin", "unclear_local_time");
}

}  // namespace

TimeZone TimeZone::named(const std::string& name) {
  if (const auto offset = parse_utc_offset(name)) return {[fixed = *offset](auto /*local_time*/) { return fixed; }};
  try {
    return zone_from(date::locate_zone(name));
  } catch (const std::runtime_error&) {
    // It is not in the database, or there is no database.
  }
  try {
    // For summer time with no dates, as in CET-1CEST, the C library takes those of the United States.
    const bool lacks_dates = name.find(',') == std::string::npos && name.find_last_of("0123456789") + 1 < name.size();
    return zone_from(std::make_shared<Posix::time_zone>(lacks_dates ? name + ",M3.2.0,M11.1.0" : name));
  } catch (const std::runtime_error&) {
    throw InputError("expected UTC, an offset such as +01:00, or a name such as Europe/Berlin");
  }
}

TimeZone TimeZone::local() {
  return {[](std::chrono::seconds local_time) {
    static const TimeZone zone = find_local_zone();
    return zone.utc_offset_at(local_time);
  }};
}

std::optional<Time> parse_date(std::string_view text, const TimeZone& zone) {
  std::string plain = to_lower(text);
  std::replace(plain.begin(), plain.end(), ',', '.');
  // The date library's own parser computes with uninitialised numbers where a text ends early.
  for (const auto& [format, before_seconds] :
       {std::pair{"%Ft%R", ":"}, {"%F %R", ":"}, {"%F", "none"}, {"%Y%m%dt%H%M", ""}}) {
    std::tm fields{};
    const char* const end = ::strptime(plain.c_str(), format, &fields);
    const int year = fields.tm_year + 1900;
    const date::year_month_day day = date::year(year) / (fields.tm_mon + 1) / fields.tm_mday;
    if (end == nullptr || !day.ok() || year < 1000 || year > 4999) continue;
    Micros local_time =
        date::local_days(day).time_since_epoch() + std::chrono::minutes(60 * fields.tm_hour + fields.tm_min);
    std::string rest = plain.substr(static_cast<std::size_t>(end - plain.c_str()));
    if (rest.starts_with(before_seconds)) {
      rest.erase(0, std::strlen(before_seconds));
      const std::string digits = rest.substr(0, rest.find_first_not_of("0123456789."));
      const double seconds = parse_number(digits).value_or(60);
      if (seconds >= 60) continue;
      local_time += to_micros(seconds);
      rest.erase(0, digits.size());
    }
    if (rest.empty())
      return Time(local_time - zone.utc_offset_at(std::chrono::floor<std::chrono::seconds>(local_time)));
    if (const auto offset = parse_utc_offset(trim(rest))) return Time(local_time - *offset);
  }
  return std::nullopt;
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
  return date::format("%FT%TZ", std::chrono::floor<milliseconds>(time));
}

}  // namespace powermeter
