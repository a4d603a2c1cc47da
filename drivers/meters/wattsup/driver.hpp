#pragma once

#include <array>

#include "drivers/stream/device.hpp"

namespace powermeter::wattsup {

// Its current is left out, since the unit of that field is in dispute.
inline constexpr std::array quantities{Quantity::watts, Quantity::volts};

std::unique_ptr<Driver> make_driver(const Request& request);

}  // namespace powermeter::wattsup
