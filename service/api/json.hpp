#pragma once

#include <cmath>
#include <string>

#include <fmt/core.h>

#include "drivers/recording/description.hpp"
#include "drivers/recording/event_format.hpp"

// Values as JSON text. Times are written from their microseconds, which a library's doubles would not keep.

namespace powermeter::service {

inline std::string json_number(double value, int digits = 12) {
  return std::isfinite(value) ? fmt::format("{:.{}g}", value + 0.0, digits) : "null";
}

/// `text_of` gives each element's JSON.
template <typename Range, typename TextOf>
std::string json_array(const Range& elements, TextOf text_of) {
  std::string text = "[";
  for (const auto& element : elements) text.append(text.size() > 1 ? "," : "").append(text_of(element));
  return text + "]";
}

}  // namespace powermeter::service
