#pragma once

#include <powermeter/error.hpp>

namespace powermeter {

/// A callback for nlohmann's `parse`. Copying or printing a deeply nested value would overflow the stack.
inline constexpr auto refuse_deep_json = [](int depth, auto /*event*/, const auto& /*value*/) {
  if (depth > 8) throw InputError("it is nested too deeply");
  return true;
};

}  // namespace powermeter
