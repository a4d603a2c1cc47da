#pragma once

#include "drivers/meters/host/driver.hpp"

/// The energy counters of Intel's and AMD's processors.
namespace powermeter::rapl {

host::Sensors find_sensors();

inline constexpr host::Kind kind{find_sensors, std::chrono::milliseconds(100), std::chrono::milliseconds(10)};

}  // namespace powermeter::rapl
