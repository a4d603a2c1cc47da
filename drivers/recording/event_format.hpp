#pragma once

#include <array>
#include <map>
#include <string>

#include "drivers/base/time_span.hpp"
#include "drivers/stream/schema.hpp"
#include "drivers/stream/source.hpp"

// Each event as a line of JSON, with its end. docs/formats.md is the reference.

namespace powermeter {

/// In the order of `Event::Cause`.
inline constexpr std::array<std::string_view, 6> cause_names{"unknown",       "damage",       "missing_bytes",
                                                             "slow_consumer", "disconnected", "log_removed"};

/// The type of the event with which a daemon moves its clock to the wall clock.
inline constexpr std::string_view clock_followed_type = "clock_followed";

/// With six decimals.
std::string format_seconds(std::chrono::microseconds value);
inline std::string format_seconds(Time time) {
  return format_seconds(time.time_since_epoch());
}

/// `members` come without braces, each after a comma.
std::string format_event(std::string_view type, Time time, std::string_view members);

/// `more_members` are as above.
std::string format_start(Time time, const Schema& schema, const std::string& port, std::string_view more_members = {});

/// Such as `,"seconds":1.500000`. Empty for zero.
std::string seconds_member(std::string_view key, Micros value);

/// Those of a `start` event that tell of a daemon's clock.
std::string clock_members(const std::optional<ClockLink>& link);

/// Empty for a notice.
std::string format_event(const Event& event);

/// The counters, as members with no braces.
std::string format_totals(const Totals& totals);

/// `rows` went into the log. `warnings` counts the lines that each kind was given for.
std::string format_summary(Time time, const Totals& totals, std::uint64_t rows,
                           const std::map<std::string, int>& warnings, const std::string& error);

/// The gap for valid rows that never reached a log, after the last that did.
Event unwritten_rows(Time after, std::uint64_t rows, std::string reason);

/// Whether the stream itself lacks rows.
bool is_loss(const Event& event);
/// Whether something else is amiss: a value, the serial line, or the file that the rows went to.
bool is_data_fault(const Event& event);

/// Adds what such an event tells to the totals, apart from their `frames`.
void count_loss(const Event& event, Totals& totals);

}  // namespace powermeter
