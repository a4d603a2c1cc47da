#pragma once

#include "drivers/core/device.hpp"

namespace powermeter::ardupower {

std::unique_ptr<Driver> make_driver(const Request& request);

}  // namespace powermeter::ardupower
