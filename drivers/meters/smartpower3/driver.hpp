#pragma once

#include <array>

#include "drivers/stream/device.hpp"

namespace powermeter::smartpower3 {

inline constexpr std::array quantities{Quantity::watts, Quantity::volts, Quantity::amperes};

std::unique_ptr<Driver> make_driver(const Request& request);

}  // namespace powermeter::smartpower3
