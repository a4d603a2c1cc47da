#include "drivers/meters/devices.hpp"

#include <array>

#include <fmt/core.h>

#include "drivers/core/text.hpp"
#include "drivers/meters/ardupower/driver.hpp"
#include "drivers/meters/lmg/driver.hpp"

namespace powermeter {
namespace {

constexpr std::array table{
    Device{.name = "ardupower",
           .title = "Ardupower",
           .port = {.baud = 115200},
           .line_count = 16,
           .max_count = 1023,
           .pacing = Pacing::by_bytes,
           .options = {},
           .usb_ids = "2341:0010 2341:0042 2341:0210 2341:0242 2a03:0010 2a03:0042",
           .pmlib_type = "ArduPower",
           .usual_slope = 69,
           .usual_zero_count = 193,
           .make_driver = ardupower::make_driver},
    Device{.name = "lmg450",
           .title = "LMG450",
           .port = {.baud = 57600, .rts_cts = true},
           .line_count = 4,
           .max_count = 0,
           .pacing = Pacing::by_frames,
           .options = lmg::options,
           .pmlib_type = "LMG450",
           .make_driver =
               [](const Request& request) {
                 return lmg::make_driver({"LMG450", 4}, request);
               }},
};

}  // namespace

std::span<const Device> devices() {
  return table;
}

const Device& find_device(std::string_view name) {
  for (const Device& device : table) {
    if (device.name == to_lower(name)) return device;
  }
  if (name.empty()) throw InputError("say which meter this is with --device: " + device_names());
  throw InputError(fmt::format("there is no device '{}'; --device takes {}", printable(name), device_names()));
}

std::string device_names() {
  std::string names;
  for (const Device& device : table) names += fmt::format("{}{}", names.empty() ? "" : ", ", device.name);
  return names;
}

}  // namespace powermeter
