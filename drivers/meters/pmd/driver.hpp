#pragma once

#include <array>

#include "drivers/stream/device.hpp"

namespace powermeter::pmd {

inline constexpr std::array quantities{Quantity::watts, Quantity::volts, Quantity::amperes};

/// It powers up at the first, and streams at up to the second.
inline constexpr int resting_baud = 115200;
inline constexpr int fastest_baud = 921600;

std::unique_ptr<Driver> make_driver(const Request& request);

}  // namespace powermeter::pmd
