#include "analysis/logs/time_spec.hpp"

#include <cmath>
#include <ctime>
#include <set>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/core/input.hpp"
#include "drivers/core/text.hpp"

namespace powermeter {
namespace {

bool take_one_of(std::string_view& text, std::string_view letters) {
  const bool is_there = !text.empty() && letters.find(text.front()) != std::string_view::npos;
  if (is_there) text.remove_prefix(1);
  return is_there;
}

bool take_field(std::string_view& text, std::size_t digits, int most, int& value) {
  if (std::min(text.find_first_not_of("0123456789"), text.size()) < digits) return false;
  value = std::stoi(std::string(text.substr(0, digits)));
  text.remove_prefix(digits);
  return value <= most;
}

/// Around a change of summer time, a local time can occur twice or never.
std::time_t from_local_time(const std::tm& fields) {
  std::set<std::time_t> moments;
  for (const int is_summer : {0, 1}) {
    std::tm guess = fields;
    guess.tm_isdst = is_summer;
    const std::time_t moment = std::mktime(&guess);
    if (guess.tm_hour == fields.tm_hour && guess.tm_min == fields.tm_min) moments.insert(moment);
  }
  if (moments.size() == 1) return *moments.begin();
  throw InputError(
      fmt::format("that local time occurs {}; add its zone, such as Z or +01:00", moments.empty() ? "never" : "twice"),
      "unclear_local_time");
}

std::optional<std::chrono::microseconds> parse_iso(std::string_view text) {
  std::tm fields{};
  if (!take_field(text, 4, 4999, fields.tm_year) || !take_one_of(text, "-") ||
      !take_field(text, 2, 12, fields.tm_mon) || !take_one_of(text, "-") || !take_field(text, 2, 31, fields.tm_mday) ||
      !(std::chrono::year(fields.tm_year) / fields.tm_mon / fields.tm_mday).ok()) {
    return std::nullopt;
  }
  fields.tm_year -= 1900;
  fields.tm_mon -= 1;
  double fraction = 0;
  if (take_one_of(text, "Tt ")) {
    if (!take_field(text, 2, 23, fields.tm_hour) || !take_one_of(text, ":") ||
        !take_field(text, 2, 59, fields.tm_min) ||
        (take_one_of(text, ":") && !take_field(text, 2, 59, fields.tm_sec))) {
      return std::nullopt;
    }
    if (take_one_of(text, ".,")) {
      const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
      fraction = parse_number("0." + std::string(digits)).value_or(0);
      text.remove_prefix(digits.size());
    }
  }
  const std::chrono::microseconds micros(std::llround(fraction * 1e6));
  if (text.empty()) return std::chrono::seconds(from_local_time(fields)) + micros;

  text = trim(text);
  const int sign = text.starts_with('-') ? -1 : 1;
  int hours = 0;
  int minutes = 0;
  if (text != "Z" && text != "z" && text != "UTC") {
    if (!take_one_of(text, "+-") || !take_field(text, 2, 23, hours)) return std::nullopt;
    if ((take_one_of(text, ":") || !text.empty()) && (!take_field(text, 2, 59, minutes) || !text.empty()))
      return std::nullopt;
  }
  return std::chrono::seconds(::timegm(&fields)) - std::chrono::minutes(sign * (60 * hours + minutes)) + micros;
}

}  // namespace

TimeSpec TimeSpec::parse(std::string_view text) {
  text = trim(text);
  const Base base = text.starts_with('-') ? Base::last_row : Base::first_row;
  if (const std::optional<double> seconds = parse_number(text); seconds && text.find_first_of("+-\xE2") != 0) {
    if (*seconds >= 1e11) throw InputError("expected Unix time in seconds, and this is too large for that");
    return {Base::epoch, std::chrono::microseconds(std::llround(*seconds * 1e6))};
  }
  if (const auto since_epoch = parse_iso(text)) return {Base::epoch, *since_epoch};
  take_one_of(text, "+-");
  if (const auto duration = parse_duration(text)) return {base, base == Base::last_row ? -*duration : *duration};
  throw InputError(
      "expected Unix seconds, a date such as 2026-03-01T14:30:00Z, 10s for that long after the first row, or -10s for "
      "that long before the last");
}

std::string format_time(Time time) {
  if (is_near_zero(time)) return fmt::format("{:.3f} s", seconds_between({}, time));
  const auto whole = std::chrono::floor<std::chrono::seconds>(time);
  const std::time_t seconds = whole.time_since_epoch().count();
  std::tm utc{};
  ::gmtime_r(&seconds, &utc);
  return fmt::format("{}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday,
                     utc.tm_hour, utc.tm_min, utc.tm_sec, (time - whole).count() / 1000);
}

}  // namespace powermeter
