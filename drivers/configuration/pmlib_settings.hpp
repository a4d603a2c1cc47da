#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <powermeter/samples.hpp>

#include "drivers/stream/device.hpp"

namespace powermeter {

struct PmlibMeter {
  std::string name;
  const Device* device = nullptr;
  std::string port;
  std::vector<Line> table;  ///< In rising line order.
};

struct PmlibSettings {
  std::vector<PmlibMeter> meters;
  std::vector<std::string> skipped;  ///< What could not be taken over, where it stands, and why.
};

/// Reads pmlib's settings.py or settings.json. Throws `InputError` if it is neither.
PmlibSettings parse_pmlib_settings(std::string_view bytes, const std::string& source);

}  // namespace powermeter
