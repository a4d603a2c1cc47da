#pragma once

#include <optional>
#include <string>
#include <vector>

#include "drivers/configuration/configuration.hpp"
#include "drivers/transport/port_holder.hpp"
#include "drivers/transport/usb_adapter.hpp"

namespace powermeter {

/// What can be said of a serial port without opening it. Text that is not known is empty.
struct SurveyedPort {
  std::string device;
  std::optional<UsbAdapter> usb{};
  std::string stable_path{};
  std::string likely_meter{};  ///< A name for --device.
  std::string configured_name{};
  std::optional<Process> holder{};
};

/// USB ports first.
std::vector<SurveyedPort> survey_ports(const Configuration& configuration);

/// A udev rule for this one adapter, which appears as /dev/powermeter/`name`.
std::string udev_rule(const UsbAdapter& adapter, std::string_view name);

}  // namespace powermeter
