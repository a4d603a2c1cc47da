#pragma once

#include <algorithm>
#include <chrono>

#include <powermeter/samples.hpp>

namespace powermeter {

/// An interval up to this long is no hole, whatever the period.
inline constexpr std::chrono::microseconds longest_sure_interval = std::chrono::seconds(1);

/// A value stands for the interval since that line's previous value, unless that interval is a hole.
/// Of a hole, only the last period counts.
constexpr bool is_hole(std::chrono::microseconds interval, std::chrono::microseconds period) {
  return interval > longest_sure_interval && interval > 3 * period;
}

/// Where the interval of a value at `time` begins.
constexpr Time stands_from(Time previous, Time time, std::chrono::microseconds period) {
  return is_hole(time - previous, period) ? time - period : previous;
}

/// The longest interval that a value can stand for.
constexpr std::chrono::microseconds reach_of(std::chrono::microseconds period) {
  return std::max(longest_sure_interval, 3 * period);
}

}  // namespace powermeter
