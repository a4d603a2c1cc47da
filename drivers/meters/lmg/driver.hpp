#pragma once

#include <array>

#include "drivers/stream/device.hpp"

namespace powermeter::lmg {

struct Model {
  std::string_view name;
  int channels;
  bool may_lack_channels = false;  ///< So it is asked only for those that are wanted.
};

inline constexpr std::array quantities{
    Quantity::watts,        Quantity::volts, Quantity::amperes, Quantity::volt_amperes, Quantity::reactive_volt_amperes,
    Quantity::power_factor, Quantity::hertz};

inline constexpr std::array options{
    DeviceOption{"cycle", "0.05", "Measuring cycle, from 0.05 to 60 s"},
};

std::unique_ptr<Driver> make_driver(const Model& model, const Request& request);

}  // namespace powermeter::lmg
