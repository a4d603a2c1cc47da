#include "analysis/logs/dates.hpp"

#include <date/tz.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <filesystem>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/csv_record.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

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
TimeZone zone_from(ZonePointer zone, std::string name = {}) {
  return {[zone](std::chrono::seconds local_time) -> std::vector<std::chrono::seconds> {
            const date::local_info info = zone->get_info(date::local_seconds(local_time));
            if (info.result == date::local_info::nonexistent) return {};
            if (info.result == date::local_info::unique) return {info.first.offset};
            return {info.first.offset, info.second.offset};
          },
          std::move(name)};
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

/// The date library's own parser computes with uninitialised numbers where a text ends early.
std::optional<std::chrono::days> day_in(const std::string& text, std::initializer_list<const char*> formats) {
  for (const char* const format : formats) {
    std::tm fields{};
    const char* const end = ::strptime(text.c_str(), format, &fields);
    const int year = fields.tm_year + 1900;
    const date::year_month_day day = date::year(year) / (fields.tm_mon + 1) / fields.tm_mday;
    if (end == text.data() + text.size() && day.ok() && year >= 1000 && year <= 4999)
      return date::local_days(day).time_since_epoch();
  }
  return std::nullopt;
}

/// Takes the time of day out of `text`, with what follows it of AM, PM and a zone. False if it is a bad one.
bool take_time_of_day(std::string& text, WrittenDate& date) {
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) return true;
  const std::size_t begin = colon == 0 ? 0 : text.find_last_not_of("0123456789", colon - 1) + 1;
  std::size_t end = std::min(text.find_first_not_of("0123456789:.,", colon), text.size());
  const std::string clock = with_decimal_point(text.substr(begin, end - begin));
  const std::vector<std::string_view> parts = split(clock, ':');
  int hours = parse_integer<int>(parts[0]).value_or(24);
  const int minutes = parts[1].size() == 2 ? parse_integer<int>(parts[1]).value_or(60) : 60;
  const double seconds = parts.size() == 2 ? 0 : parse_number(parts[2]).value_or(60);
  if (parts.size() > 3 || hours >= 24 || minutes >= 60 || seconds >= 60) return false;

  std::string year;
  for (const std::string_view word : split(std::string_view(text).substr(end), ' ')) {
    if (word == "am" || word == "pm") {
      hours = hours % 12 + (word == "pm" ? 12 : 0);
    } else if (const auto offset =
                   word.empty() ? std::nullopt
                                : parse_utc_offset(word.substr(word.size() > 3 && word.starts_with("utc") ? 3 : 0))) {
      date.utc_offset = date.utc_offset.value_or(*offset);
    } else if (word.size() < 3 || word.size() > 4 || !word.ends_with('t')) {
      // A name such as CEST says too little, and `date` writes the year last.
      year += word;
    }
  }
  date.time_of_day = std::chrono::minutes(60 * hours + minutes) + to_micros(seconds);
  end = text.find_last_not_of(" t_,", begin - 1) + 1;
  text = (begin == 0 ? "" : text.substr(0, end)) + (year.empty() ? "" : " " + year);
  return true;
}

}  // namespace

TimeZone TimeZone::named(const std::string& name) {
  if (const auto offset = parse_utc_offset(name))
    return {[fixed = *offset](auto /*local_time*/) { return std::vector<std::chrono::seconds>{fixed}; }, name};
  try {
    return zone_from(date::locate_zone(name), name);
  } catch (const std::runtime_error&) {
    // It is not in the database, or there is no database.
  }
  try {
    // For summer time with no dates, as in CET-1CEST, the C library takes those of the United States.
    const bool lacks_dates = name.find(',') == std::string::npos && name.find_last_of("0123456789") + 1 < name.size();
    return zone_from(std::make_shared<Posix::time_zone>(lacks_dates ? name + ",M3.2.0,M11.1.0" : name), name);
  } catch (const std::runtime_error&) {
    throw InputError("expected UTC, an offset such as +01:00, or a name such as Europe/Berlin");
  }
}

TimeZone TimeZone::local() {
  return {[](std::chrono::seconds local_time) {
    static const TimeZone zone = find_local_zone();
    return zone.offsets_at(local_time);
  }};
}

std::optional<WrittenDate> WrittenDate::scan(std::string_view text) {
  if (text.size() < 4 || text.size() > 64) return std::nullopt;
  std::string rest = to_lower(text);
  // As in 20260301T120000Z.
  if (rest.size() >= 13 && rest.find_first_not_of("0123456789") == 8 && rest[8] == 't' && rest[11] != ':') {
    if (rest.find_first_not_of("0123456789", 9) > 13 && rest.size() > 13) rest.insert(13, ":");
    rest.insert(11, ":").insert(6, "-").insert(4, "-");
  }
  WrittenDate date;
  if (!take_time_of_day(rest, date)) return std::nullopt;
  if (rest.empty()) return date;
  std::replace(rest.begin(), rest.end(), ',', ' ');
  date.day_first = date.month_first = day_in(rest, {"%F", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d %b %Y",
                                                    "%d-%b-%Y", "%d-%b-%y", "%b %d %Y", "%a %b %d %Y", "%a %d %b %Y"});
  if (date.has_day()) return date;
  date.day_first = day_in(rest, {"%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y"});
  date.month_first = day_in(rest, {"%m/%d/%Y", "%m/%d/%y", "%m-%d-%Y"});
  return date.has_day() ? std::optional(date) : std::nullopt;
}

WrittenDate WrittenDate::of_serial(double days) {
  constexpr double days_before_1970 = 25569;
  const std::chrono::days day(std::llround(std::floor(days) - days_before_1970));
  // Its digits are seldom good for less.
  const std::chrono::milliseconds time(std::llround((days - std::floor(days)) * 86400e3));
  return {day, day, time};
}

std::vector<Time> WrittenDate::moments(const TimeZone& zone, DateOrder order) const {
  const bool is_day_first = order == DateOrder::unknown ? day_first.has_value() : order == DateOrder::day_first;
  const std::optional<std::chrono::days> day = is_day_first ? day_first : month_first;
  if (!day || (order == DateOrder::unknown && month_first && day != month_first))
    throw InputError("it is not clear whether the day or the month comes first; give --date-order dmy or mdy");
  const Micros local_time = *day + time_of_day.value_or(Micros(0));
  if (utc_offset) return {Time(local_time - *utc_offset)};
  std::vector<Time> times;
  for (const std::chrono::seconds offset : zone.offsets_at(std::chrono::floor<std::chrono::seconds>(local_time)))
    times.emplace_back(local_time - offset);
  return times;
}

DateOrder order_shown_by(std::span<const WrittenDate> dates) {
  for (const WrittenDate& date : dates) {
    if (date.day_first.has_value() != date.month_first.has_value())
      return date.day_first ? DateOrder::day_first : DateOrder::month_first;
  }
  return DateOrder::unknown;
}

Time only_moment(const std::vector<Time>& moments) {
  if (moments.size() == 1) return moments.front();
  throw InputError(
      fmt::format("that local time occurs {}; add its zone, such as Z or +01:00", moments.empty() ? "never" : "twice"),
      "unclear_local_time");
}

std::optional<Time> parse_date(std::string_view text, const TimeZone& zone) {
  const std::optional<WrittenDate> date = WrittenDate::scan(text);
  if (!date || !date->has_day() || date->day_first != date->month_first) return std::nullopt;
  return only_moment(date->moments(zone, DateOrder::unknown));
}

}  // namespace powermeter
