#pragma once

#include <array>

#include "drivers/meters/host/sensor.hpp"
#include "drivers/stream/device.hpp"

namespace powermeter::host {

inline constexpr int most_lines = 128;
inline constexpr std::array quantities{Quantity::watts};
inline constexpr std::array options{DeviceOption{"cycle", "auto", "Time between readings"}};

struct Kind {
  Sensors (*find)();  ///< Throws `Error` if there are none.
  Nanos usual_cycle;
  Nanos shortest_cycle;  ///< Over less, the steps of a counter would pass for changes of the power.
};

std::unique_ptr<Driver> make_driver(const Kind& kind, const Request& request);

}  // namespace powermeter::host
