#pragma once

#include <array>

#include "drivers/meters/text/fields.hpp"
#include "drivers/stream/device.hpp"

namespace powermeter::text {

inline constexpr std::array quantities{Quantity::watts, Quantity::volts, Quantity::amperes};

inline constexpr std::array options{
    DeviceOption{"fields", "", "The numbers to read, by position as in V,A,cpu:mW,- or by label as in Power=mW"},
    DeviceOption{"cycle", "auto", "About how often it prints, if that is rarer than every 2 s"},
};

std::unique_ptr<Driver> make_driver(const Request& request);

}  // namespace powermeter::text
