#pragma once

#include "drivers/meters/modbus/bus_driver.hpp"

namespace powermeter::pzem {

inline constexpr std::array quantities{Quantity::watts, Quantity::volts, Quantity::amperes, Quantity::power_factor,
                                       Quantity::hertz};

std::unique_ptr<Driver> make_driver(const Request& request);

}  // namespace powermeter::pzem
