#include "drivers/meters/devices.hpp"

#include <array>

#include <fmt/core.h>
#include <powermeter/codec/pmd.hpp>
#include <powermeter/codec/powersensor3.hpp>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/meters/ardupower/driver.hpp"
#include "drivers/meters/ardupower2/driver.hpp"
#include "drivers/meters/eastron/driver.hpp"
#include "drivers/meters/hwmon/sensors.hpp"
#include "drivers/meters/lmg/driver.hpp"
#include "drivers/meters/nvml/sensors.hpp"
#include "drivers/meters/pmd/driver.hpp"
#include "drivers/meters/powersensor3/driver.hpp"
#include "drivers/meters/pzem/driver.hpp"
#include "drivers/meters/rapl/sensors.hpp"
#include "drivers/meters/smartpower3/driver.hpp"
#include "drivers/meters/text/driver.hpp"
#include "drivers/meters/wattsup/driver.hpp"
#include "drivers/meters/yokogawa/driver.hpp"
#include "drivers/stream/facts.hpp"

namespace powermeter {
namespace {

constexpr lmg::Model lmg95{"LMG95", 1};
constexpr lmg::Model lmg450{"LMG450", 4};
constexpr lmg::Model lmg500{.name = "LMG500", .channels = 8, .may_lack_channels = true};

template <const lmg::Model& Model>
constexpr Device lmg_row(std::string_view name, std::string_view pmlib_type) {
  return {.name = name,
          .title = Model.name,
          .port = {.baud = 57600, .rts_cts = true},
          .line_count = Model.channels,
          .quantities = lmg::quantities,
          .max_watts = 1e6,  // With current transformers. Its own inputs take some tens of kilowatts at most.
          .reach = Reach::mains,
          .pacing = Pacing::by_frames,
          .rate = "20, or less with --cycle",
          .options = lmg::options,
          .pmlib_type = pmlib_type,
          .make_driver = [](const Request& request) { return lmg::make_driver(Model, request); }};
}

template <int Elements>
constexpr Device yokogawa_row(std::string_view name, std::string_view title) {
  return {.name = name,
          .title = title,
          .port = {.baud = 9600, .may_be_usbtmc = true},
          .line_count = Elements,
          .quantities = all_quantities,
          .max_watts = 1e7,  // With current transformers.
          .reach = Reach::mains,
          .pacing = Pacing::by_asking,
          .rate = "10, or what the baud rate allows",
          .options = yokogawa::options,
          .usb_ids = "0b21:0025",
          .report_size = facts_size,
          .make_driver = [](const Request& request) {
            return yokogawa::make_driver(Elements == 1 ? "WT31" : "WT33", request);
          }};
}

constexpr Device modbus_row(std::string_view name, std::string_view title, int baud, int phases,
                            std::span<const Quantity> quantities,
                            std::unique_ptr<Driver> (*make_driver)(const Request&)) {
  return {.name = name,
          .title = title,
          .port = {.baud = baud},
          .line_count = phases * modbus::most_meters,
          .quantities = quantities,
          .max_watts = 1e6,  // With current transformers.
          .reach = Reach::mains,
          .pacing = Pacing::by_asking,
          .rate = "1",
          .is_rate_known = false,
          .options = modbus::options,
          .lists_lines_unasked = true,
          .make_driver = make_driver};
}

template <const host::Kind& Kind>
constexpr Device host_row(std::string_view name, std::string_view title, Reach reach, std::string_view rate) {
  return {.name = name,
          .title = title,
          .port = {.is_host = true},
          .line_count = host::most_lines,
          .quantities = host::quantities,
          .max_watts = 1e5,
          .reach = reach,
          .pacing = Pacing::by_asking,
          .rate = rate,
          .options = host::options,
          .report_size = facts_size,
          .make_driver = [](const Request& request) { return host::make_driver(Kind, request); }};
}

constexpr std::array table{
    Device{.name = "ardupower",
           .title = "Ardupower",
           .port = {.baud = 115200},
           .line_count = 16,
           .quantities = ardupower::quantities,
           .readings = Readings::counts,
           .max_count = 1023,
           .pacing = Pacing::by_bytes,
           .rate = "490 for 16 lines, 5,880 for one",
           .usb_ids = "2341:0010 2341:0042 2341:0210 2341:0242 2a03:0010 2a03:0042",
           .pmlib_type = "ArduPower",
           .usual_slope = 69,
           .usual_zero_count = 193,
           .make_driver = ardupower::make_driver},
    Device{.name = "ardupower2",
           .title = "Ardupower v2",
           .port = {.baud = 115200, .data_bits = 6},
           .line_count = 15,
           .quantities = ardupower2::quantities,
           .readings = Readings::counts,
           .max_count = 1023,
           .pacing = Pacing::by_bytes,
           .rate = "7,350 / probes",
           .is_rate_known = false,
           .report_size = ardupower2::report_size,
           .make_driver = ardupower2::make_driver},
    lmg_row<lmg95>("lmg95", {}),
    lmg_row<lmg450>("lmg450", "LMG450"),
    lmg_row<lmg500>("lmg500", "LMG500"),
    Device{.name = "powersensor3",
           .title = "PowerSensor3",
           .port = {.baud = 115200},
           .line_count = 4,
           .quantities = powersensor3::quantities,
           .readings = Readings::both,
           .max_count = 1023,
           .pacing = Pacing::by_stamps,
           .rate = "20,000, or 18,000 on an F401",
           .is_rate_known = false,
           .marker_command = powersensor3::marker_command,
           .usb_ids = "0483:5740",
           .report_size = powersensor3::report_size,
           .make_driver = powersensor3::make_driver},
    Device{.name = "wattsup",
           .title = "Watts Up Pro",
           .port = {.baud = 115200},
           .line_count = 1,
           .quantities = wattsup::quantities,
           .max_watts = 5000,  // More than its socket can carry.
           .reach = Reach::mains,
           .pacing = Pacing::by_arrival,
           .rate = "1",
           .pmlib_type = "WattsUp",
           .make_driver = wattsup::make_driver},
    Device{.name = "pmd",
           .title = "PMD-USB",
           .port = {.baud = pmd::fastest_baud},
           .line_count = pmd::line_count,
           .quantities = pmd::quantities,
           .readings = Readings::both,
           .max_count = pmd::max_count,
           .pacing = Pacing::by_stamps,
           .rate = "4,785",
           .is_rate_known = false,
           .make_driver = pmd::make_driver},
    yokogawa_row<1>("wt310", "WT310"),
    yokogawa_row<3>("wt330", "WT330"),
    Device{.name = "smartpower3",
           .title = "SmartPower 3",
           .port = {.baud = 115200},
           .line_count = 3,
           .quantities = smartpower3::quantities,
           .pacing = Pacing::by_stamps,
           .rate = "1 to 200, as on its panel",
           .report_size = facts_size,
           .lists_lines_unasked = true,
           .only_talks = true,
           .make_driver = smartpower3::make_driver},
    Device{.name = "text",
           .title = "text meter",
           .port = {.baud = 115200},
           .line_count = text::most_lines,
           .quantities = text::quantities,
           .max_watts = 1e9,
           .pacing = Pacing::by_arrival,
           .rate = "as it prints",
           .is_rate_known = false,
           .options = text::options,
           .report_size = facts_size,
           .lists_lines_unasked = true,
           .only_talks = true,
           .make_driver = text::make_driver},
    modbus_row("pzem004", "PZEM-004T", 9600, 1, pzem::quantities, pzem::make_driver),
    modbus_row("sdm120", "SDM120", 2400, 1, all_quantities,
               [](const Request& request) { return eastron::make_driver(1, request); }),
    modbus_row("sdm630", "SDM630", 9600, 3, all_quantities,
               [](const Request& request) { return eastron::make_driver(3, request); }),
    host_row<rapl::kind>("rapl", "RAPL source", Reach::processors, "10, or as --cycle says"),
    host_row<hwmon::kind>("hwmon", "hwmon source", Reach::some_parts, "2, or as --cycle says"),
    host_row<nvml::kind>("nvml", "NVML source", Reach::graphics, "2, or as --cycle says"),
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

Reach reach_of(std::string_view name) {
  const auto* const found = std::ranges::find(table, to_lower(name), &Device::name);
  return found == table.end() ? Reach::unknown : found->reach;
}

std::string device_names() {
  return join(table, ", ", &Device::name);
}

}  // namespace powermeter
