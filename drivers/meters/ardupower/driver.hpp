#pragma once

#include <array>

#include "drivers/stream/device.hpp"

namespace powermeter::ardupower {

inline constexpr std::array quantities{Quantity::watts, Quantity::amperes};

std::unique_ptr<Driver> make_driver(const Request& request);

}  // namespace powermeter::ardupower
