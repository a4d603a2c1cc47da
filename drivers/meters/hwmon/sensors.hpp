#pragma once

#include "drivers/meters/host/driver.hpp"

/// The power sensors that the kernel's hardware monitoring knows.
namespace powermeter::hwmon {

host::Sensors find_sensors();

inline constexpr host::Kind kind{find_sensors, std::chrono::milliseconds(500), std::chrono::milliseconds(50)};

}  // namespace powermeter::hwmon
