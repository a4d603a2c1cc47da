#pragma once

#include <array>

#include "drivers/stream/device.hpp"

namespace powermeter::powersensor3 {

inline constexpr std::array quantities{Quantity::watts, Quantity::volts, Quantity::amperes};

std::size_t report_size(Bytes bytes);

std::unique_ptr<Driver> make_driver(const Request& request);

}  // namespace powermeter::powersensor3
