#pragma once

#include <chrono>

namespace powermeter {

/// A value stands for the interval since that line's previous value, unless that interval is a hole.
/// Of a hole, only the last period counts.
constexpr bool is_hole(std::chrono::microseconds interval, std::chrono::microseconds period) {
  return interval > std::chrono::seconds(1) && interval > 3 * period;
}

}  // namespace powermeter
