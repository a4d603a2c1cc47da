#pragma once

#include <array>

#include "drivers/stream/device.hpp"

namespace powermeter::ardupower2 {

inline constexpr std::array quantities{Quantity::watts, Quantity::amperes};

std::size_t report_size(Bytes bytes);

std::unique_ptr<Driver> make_driver(const Request& request);

}  // namespace powermeter::ardupower2
