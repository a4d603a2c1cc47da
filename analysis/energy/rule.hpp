#pragma once

#include <chrono>

namespace powermeter {

/// An interval up to this long is no hole, whatever the period.
inline constexpr std::chrono::microseconds longest_sure_interval = std::chrono::seconds(1);

/// A value stands for the interval since that line's previous value, unless that interval is a hole.
/// Of a hole, only the last period counts.
constexpr bool is_hole(std::chrono::microseconds interval, std::chrono::microseconds period) {
  return interval > longest_sure_interval && interval > 3 * period;
}

}  // namespace powermeter
