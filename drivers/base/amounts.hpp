#pragma once

// Figures for people to read. One that is not known is "-".

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include <fmt/core.h>

namespace powermeter {

inline int decimals_for(double value) {
  const double as_rounded = std::fabs(value) * 1.000005;
  return value == 0 || std::isnan(value)
             ? 3
             : static_cast<int>(std::clamp(4 - std::floor(std::log10(as_rounded)), 0.0, 4.0));
}

inline std::string fixed(double value, int decimals = 3) {
  return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : "-";
}

/// About five digits, with no exponent.
inline std::string format_amount(double value) {
  return std::isfinite(value) ? fixed(value, decimals_for(value)) : "-";
}

struct Prefix {
  double factor = 1;
  std::string_view symbol{};

  /// None from 1 to 9,999, and none for many seconds.
  static Prefix of(double value, std::string_view unit) {
    constexpr std::array symbols{"n", "µ", "m", "", "k", "M", "G", "T", "P"};
    const double size = std::fabs(value) * 1.000005;
    if (!std::isnormal(size) || unit.empty() || (size >= 1 && (size < 1e4 || unit == "s"))) return {};
    const double thousands = std::clamp(std::floor(std::log10(size) / 3), -3.0, 5.0);
    return {std::pow(1000, thousands), symbols.at(static_cast<std::size_t>(thousands + 3))};
  }
};

/// Such as "21.368 MJ".
inline std::string with_unit(double value, std::string_view unit) {
  const Prefix prefix = Prefix::of(value, unit);
  return std::isfinite(value) ? fmt::format("{} {}{}", format_amount(value / prefix.factor), prefix.symbol, unit) : "-";
}

/// Whether it is hard to read in a column of plain numbers.
inline bool needs_prefix(double value, std::string_view unit) {
  return (value != 0 && std::fabs(value) < 0.1) || (std::fabs(value) >= 1e5 && unit != "s");
}

}  // namespace powermeter
