#include <filesystem>
#include <memory>

#include "analysis/energy/figures_json.hpp"
#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "drivers/base/text.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/stream/quantities.hpp"

namespace powermeter::cli {
namespace {

std::string_view calibration_of(const Device& device) {
  return !device.sends_counts() ? "its own" : device.describes_itself() ? "built in, or a table" : "a table";
}

std::string devices_table() {
  std::vector<std::vector<std::string>> rows{{"DEVICE", "METER", "LINES", "FRAMES/S", "QUANTITIES", "CALIBRATION"}};
  for (const Device& device : devices()) {
    rows.push_back({std::string(device.name), std::string(device.title), std::to_string(device.line_count),
                    std::string(device.rate), format_quantities(device.quantities),
                    std::string(calibration_of(device))});
  }
  return format_columns(rows);
}

std::string devices_json() {
  Json list;
  for (const Device& device : devices()) {
    list.push_back({{"name", device.name},
                    {"meter", device.title},
                    {"lines", device.line_count},
                    {"rate", device.rate},
                    {"quantities", split(format_quantities(device.quantities), ',')},
                    {"baud", device.port.is_host ? Json() : Json(device.port.baud)},
                    {"calibration", calibration_of(device)}});
  }
  return json_text(list);
}

}  // namespace

Command devices_command() {
  const auto json = std::make_shared<std::string>();
  return {"devices",
          "List the kinds of meter, with their lines, rates and quantities",
          {{"Output",
            {{"--json", "[FILE]", "Write JSON, to standard output unless a new file is named", set_text(*json)}}}},
          "  powermeter devices",
          [json] {
            if (!json->empty() && *json != "-" && std::filesystem::is_regular_file(*json))
              throw InputError(*json + " exists");
            json->empty() ? write_result("-", devices_table()) : write_result(*json, devices_json());
            return success;
          }};
}

}  // namespace powermeter::cli
