#pragma once

#include <cmath>
#include <string>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "drivers/core/text.hpp"

namespace powermeter {

using Json = nlohmann::ordered_json;

/// Twelve digits drop what summing has added, as in 299.99999999999994.
inline std::string twelve_digits(double value) {
  return std::isfinite(value) ? fmt::format("{:.12g}", value + 0.0) : "";
}

inline Json json_number(double value) {
  const std::optional<double> rounded = parse_number(twelve_digits(value));
  return rounded ? Json(*rounded) : Json();
}

inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace powermeter
