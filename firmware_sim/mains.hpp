#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>

namespace powermeter::sim {

/// A load on the mains that is a little inductive: its W, V, A, VA, var, power factor and Hz.
inline std::array<double, 7> on_mains(double watts) {
  constexpr double volts = 230;
  constexpr double power_factor = 0.8;
  return {watts,        volts, watts / power_factor / volts, watts / power_factor, watts / power_factor * 0.6,
          power_factor, 50};
}

/// One of those, by what a meter calls each.
inline std::optional<double> on_mains(std::span<const std::string_view, 7> names, std::string_view name, double watts) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt
                              : std::optional(on_mains(watts).at(static_cast<std::size_t>(found - names.begin())));
}

}  // namespace powermeter::sim
