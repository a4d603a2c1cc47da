#pragma once

// Figures for people to read. One that is not known is "-".

#include <algorithm>
#include <cmath>
#include <string>

#include <fmt/core.h>

namespace powermeter {

inline int decimals_for(double value) {
  const double as_rounded = std::fabs(value) * 1.000005;
  return value == 0 ? 3 : static_cast<int>(std::clamp(4 - std::floor(std::log10(as_rounded)), 0.0, 4.0));
}

inline std::string fixed(double value, int decimals = 3) {
  return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : "-";
}

/// About five digits, with no exponent.
inline std::string format_amount(double value) {
  return std::isfinite(value) ? fixed(value, decimals_for(value)) : "-";
}

}  // namespace powermeter
