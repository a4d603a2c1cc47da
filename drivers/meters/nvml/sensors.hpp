#pragma once

#include "drivers/meters/host/driver.hpp"

/// NVIDIA's GPUs, through the library that comes with their driver.
namespace powermeter::nvml {

host::Sensors find_sensors();

inline constexpr host::Kind kind{find_sensors, std::chrono::milliseconds(500), std::chrono::milliseconds(200)};

}  // namespace powermeter::nvml
