#include "analysis/logs/tables/time_cells.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

constexpr double latest_seconds = 1e11;

/// Between 2000 and 2100.
bool is_recent(double unix_seconds) {
  return unix_seconds > 9.4e8 && unix_seconds < 4.1e9;
}

double to_unix_seconds(double number, int exponent) {
  return number * std::pow(10.0, exponent - 6);
}

double usual_step(const std::vector<double>& numbers) {
  std::vector<double> steps;
  for (std::size_t at = 1; at < numbers.size(); ++at) {
    if (numbers[at] > numbers[at - 1]) steps.push_back(numbers[at] - numbers[at - 1]);
  }
  std::sort(steps.begin(), steps.end());
  return steps.empty() ? 0 : steps[(steps.size() - 1) / 2];
}

}  // namespace

TimeCells::TimeCells(const TableOptions& options, const Hints& hints, std::span<const std::string> first,
                     NumberCells numbers)
    : options_(options) {
  std::vector<WrittenDate> dates;
  std::vector<double> values;
  for (const std::string& text : first) {
    if (const std::optional<double> number = numbers.read(text)) {
      values.push_back(*number);
    } else if (const std::optional<WrittenDate> date = WrittenDate::scan(text)) {
      dates.push_back(*date);
    }
  }
  if (dates.size() > values.size()) {
    kind_ = Kind::dates;
    counts_from_zero_ = !dates.front().has_day();
    lacks_zone_ = !counts_from_zero_ && !dates.front().utc_offset;
    for (const DateOrder order : {options.date_order, hints.order, order_shown_by(dates)})
      order_ = order_ == DateOrder::unknown ? order : order_;
    is_order_guessed_ = order_ == DateOrder::unknown && dates.front().day_first != dates.front().month_first;
    if (is_order_guessed_) order_ = DateOrder::month_first;
  } else if (!values.empty()) {
    choose_unit(hints, values);
    counts_from_zero_ =
        kind_ == Kind::days ? !may_be_serial_day(values.front()) : to_unix_seconds(values.front(), exponent_) < 1e8;
    lacks_zone_ = kind_ == Kind::days && !counts_from_zero_;
  }
  if (options.start.empty()) return;
  if (!counts_from_zero_) throw InputError("--start is for times that count from zero, and these are dated");
  const std::optional<double> seconds = parse_number(options.start);
  const std::optional<Time> start =
      seconds ? Time(to_micros(std::clamp(*seconds, 0.0, latest_seconds))) : parse_date(options.start, options.zone);
  if (!start || seconds >= latest_seconds)
    throw InputError("--start: expected Unix seconds, or a date such as 2026-03-01T14:30:00Z");
  zero_ = *start;
}

void TimeCells::choose_unit(const Hints& hints, const std::vector<double>& numbers) {
  const std::string unit = to_lower(options_.time_unit.empty() ? hints.unit : options_.time_unit);
  if (unit == "d" || unit == "day" || unit == "days") kind_ = Kind::days;
  exponent_ = time_exponent(unit).value_or(6);
  if (kind_ == Kind::days || time_exponent(unit)) return;

  const double first = numbers.front();
  const double step = usual_step(numbers);
  for (const int exponent : {6, 3, 0, -3}) {
    exponent_ = exponent;
    if (is_recent(to_unix_seconds(first, exponent)) &&
        to_unix_seconds(step, exponent) <= 31 * 86400.0 / (exponent == 6 ? 1 : 31))
      return;
  }
  exponent_ = 6;
  if (may_be_serial_day(first) && step <= 1)
    throw InputError(
        "the times look like days, as a spreadsheet counts them; give --time-unit d, or s if they are seconds");
  const bool are_whole =
      std::all_of(numbers.begin(), numbers.end(), [](double number) { return number == std::floor(number); });
  // A sketch waits for tens or hundreds of milliseconds, and a site's collector for up to two minutes.
  const bool are_seconds = hints.looks_like_ours ? !are_whole || step < 20 || step == 30 || step == 60 || step == 120
                                                 : step < (are_whole ? 2 : 20);
  if (!are_seconds || first >= latest_seconds ||
      std::any_of(unit.begin(), unit.end(), [](char letter) { return letter == 'h' || letter == 'm'; }))
    throw InputError(
        fmt::format("the times rise by {:g}, which may be milliseconds, as an Arduino counts them, or seconds; give "
                    "--time-unit s, ms, us or ns",
                    step));
}

std::optional<Time> TimeCells::read(std::string_view content, Time after, NumberCells& numbers) {
  if (kind_ == Kind::dates) {
    const std::optional<WrittenDate> date = WrittenDate::scan(content);
    if (!date || date->has_day() == counts_from_zero_) return std::nullopt;
    if (date->has_day()) return place(*date, after);
    // Midnight has passed.
    if (zero_ + date->time_of_day.value() + std::chrono::hours(12) < after) zero_ += std::chrono::days(1);
    return zero_ + date->time_of_day.value();
  }
  const WithUnit amount = split_amount(content);
  const std::optional<double> number = numbers.read(time_exponent(amount.unit) == exponent_ ? amount.text : content);
  if (!number) return std::nullopt;
  const double seconds = kind_ == Kind::days ? *number * 86400 : to_unix_seconds(*number, exponent_);
  if (std::fabs(seconds) >= latest_seconds)
    throw InputError(fmt::format("'{}' is no time in {}", printable(content), describe()));
  if (kind_ == Kind::days && !counts_from_zero_) return place(WrittenDate::of_serial(*number), after);
  return zero_ + to_micros(seconds);
}

Time TimeCells::place(const WrittenDate& date, Time after) {
  // Within one day the joules are the same either way.
  if (is_order_guessed_ && first_day_ && first_day_ != date.month_first)
    throw InputError("the dates may have the day or the month first; give --date-order dmy or mdy");
  if (!first_day_) first_day_ = date.month_first;
  const std::vector<Time> moments = date.moments(options_.zone, order_);
  const auto later = std::upper_bound(moments.begin(), moments.end(), after);
  const Time time = later != moments.end() ? *later : moments.empty() ? only_moment(moments) : moments.front();
  if (!date.utc_offset && options_.zone.name.empty()) {
    static const TimeZone utc = TimeZone::named("UTC");
    const Micros offset = date.moments(utc, order_).at(0) - time;
    if (std::exchange(assumed_offset_, offset).value_or(offset) != offset)
      throw InputError(
          "the dates have no zone, and summer time begins or ends in this machine's; give theirs with --zone");
  }
  return time;
}

bool TimeCells::teach(RowParser& parser, RowParser::Frame& frame, std::string_view cell, Time time) const {
  parser.time_exponent = exponent_;
  parser.time_zero = zero_;
  parser.has_minutes = kind_ == Kind::dates;
  if (kind_ == Kind::numbers) frame = RowParser::Frame::around(cell, split_amount(content_of(cell)).text);
  if (kind_ != Kind::dates) return kind_ == Kind::numbers;
  const std::size_t begin = cell.find(':') + 1;
  if (begin == 0) return false;
  const std::string_view in_hour = cell.substr(begin, cell.find_first_not_of("0123456789:.,", begin) - begin);
  const std::optional<WrittenDate> since_hour = WrittenDate::scan("0:" + std::string(in_hour));
  if (!since_hour) return false;
  frame = RowParser::Frame::around(cell, in_hour);
  parser.time_zero = time - since_hour->time_of_day.value_or(Micros(0));
  return true;
}

std::string TimeCells::describe() const {
  const std::string zone =
      !lacks_zone_ ? "" : " in " + (options_.zone.name.empty() ? "local time" : options_.zone.name);
  if (kind_ == Kind::dates) return counts_from_zero_ ? "times of day" : "dates" + zone;
  const std::string unit = kind_ == Kind::days ? "days"
                           : exponent_ == 6    ? "seconds"
                           : exponent_ == 3    ? "milliseconds"
                           : exponent_ == 0    ? "microseconds"
                                               : "nanoseconds";
  return counts_from_zero_ ? unit + " from zero" : kind_ == Kind::days ? "a spreadsheet's days" + zone : "Unix " + unit;
}

std::string TimeCells::doubt() const {
  std::string text;
  if (lacks_zone_ && options_.zone.name.empty())
    text = "its dates have no zone, and are taken in this machine's; if it was logged in another, give --zone";
  if (is_order_guessed_)
    text += (text.empty() ? "i" : ". I") +
            std::string("ts dates are taken to have the month first; if not, give --date-order dmy");
  return text;
}

}  // namespace powermeter
