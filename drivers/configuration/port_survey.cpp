#include "drivers/configuration/port_survey.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "drivers/configuration/selection.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/transport/usbtmc_port.hpp"

namespace powermeter {
namespace {

/// A device chooses its own strings. In a rule, any odd letter of them becomes a wildcard for one letter.
std::string as_pattern(std::string text) {
  const auto is_odd = [](char letter) {
    return std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_.:- ").find(letter) ==
           std::string_view::npos;
  };
  std::replace_if(text.begin(), text.end(), is_odd, '?');
  return text;
}

}  // namespace

std::vector<SurveyedPort> survey_ports(const Configuration& configuration) {
  std::vector<SurveyedPort> ports;
  for (const UsbAdapter& adapter : list_usb_adapters()) {
    SurveyedPort& port = ports.emplace_back(SurveyedPort{adapter.device, adapter, stable_path_of(adapter)});
    for (const Device& device : devices()) {
      if (port.likely_meter.empty() && device.usb_ids.find(adapter.usb_id()) != std::string_view::npos)
        port.likely_meter = device.name;
    }
  }
  for (const std::string& device : list_built_in_ports()) ports.push_back({device});
  for (SurveyedPort& port : ports) {
    port.holder = find_holder(port.device);
    const auto sections = sections_for_port(configuration, port.device);
    if (sections.empty()) continue;
    port.configured_name = sections.front()->name;
    const Settings& settings = sections.front()->settings;
    if (settings.contains("device")) port.likely_meter = find_device(settings.at("device").value).name;
  }
  return ports;
}

std::string udev_rule(const UsbAdapter& adapter, std::string_view name) {
  const std::string which = adapter.serial.empty()
                                ? fmt::format(R"(KERNELS=="{}")", as_pattern(adapter.socket))
                                : fmt::format(R"(ATTRS{{serial}}=="{}")", as_pattern(adapter.serial));
  // ATTRS must all match one device, so a multi-port adapter's interface is matched through the path.
  const std::string match = fmt::format(
      R"(ACTION!="remove", SUBSYSTEM=="{0}", ATTRS{{idVendor}}=="{1}", ATTRS{{idProduct}}=="{2}", {3}, DEVPATH=="*:?.{4}/{0}*")",
      is_usbtmc(adapter.device) ? "usbmisc" : "tty", as_pattern(adapter.vendor_id), as_pattern(adapter.product_id),
      which, std::strtol(adapter.interface.c_str(), nullptr, 16));
  return fmt::format(
      "# Add to /etc/udev/rules.d/69-powermeter-local.rules, and plug the adapter in again.\n{1}"
      R"({2}, GROUP="dialout", MODE="0660", TAG+="uaccess", ENV{{ID_MM_DEVICE_IGNORE}}="1", SYMLINK+="powermeter/{0}"{3})"
      "\n",
      safe_meter_name(name),
      adapter.serial.empty() ? "# It has no serial number, so this matches any of its kind in this USB socket.\n" : "",
      match, adapter.latency_ms ? R"(, ATTR{device/latency_timer}="1")" : "");
}

}  // namespace powermeter
