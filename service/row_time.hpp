#pragma once

#include <charconv>
#include <cstdint>

#include <powermeter/samples.hpp>

namespace powermeter::service {

/// Reads the time that begins a row. Returns where it ends, or null unless it has six decimals.
inline const char* parse_row_time(const char* at, const char* end, Time& time) {
  std::uint64_t seconds = 0;
  std::uint32_t micros = 0;
  const auto whole = std::from_chars(at, end, seconds);
  if (whole.ec != std::errc() || seconds > 100'000'000'000 || end - whole.ptr < 7 || *whole.ptr != '.') return nullptr;
  if (std::from_chars(whole.ptr + 1, whole.ptr + 7, micros).ptr != whole.ptr + 7) return nullptr;
  time = Time(std::chrono::seconds(seconds) + std::chrono::microseconds(micros));
  return whole.ptr + 7;
}

}  // namespace powermeter::service
