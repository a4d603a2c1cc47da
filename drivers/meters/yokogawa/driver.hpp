#pragma once

#include <array>

#include "drivers/stream/device.hpp"
#include "drivers/stream/quantities.hpp"

namespace powermeter::yokogawa {

inline constexpr std::array options{DeviceOption{
    "cycle", "auto", "Update interval: 0.1, 0.25, 0.5, 1, 2 or 5 s, or the shortest that the link can carry"}};

/// `family` is what the meter's name begins with: "WT31" or "WT33".
std::unique_ptr<Driver> make_driver(std::string_view family, const Request& request);

}  // namespace powermeter::yokogawa
