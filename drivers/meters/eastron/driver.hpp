#pragma once

#include "drivers/meters/modbus/bus_driver.hpp"

namespace powermeter::eastron {

/// An SDM120 has one phase, and an SDM630 three.
std::unique_ptr<Driver> make_driver(std::size_t phases, const Request& request);

}  // namespace powermeter::eastron
