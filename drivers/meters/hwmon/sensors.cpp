#include "drivers/meters/hwmon/sensors.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter::hwmon {
namespace {

namespace fs = std::filesystem;

constexpr int most_channels = 8;

/// A channel of a chip, such as power1.
struct Found {
  host::Sensor sensor;
  std::string chip;
  std::string label;
  fs::path files;  ///< As a shell's pattern.
};

std::optional<Found> channel_in(const fs::path& folder, const std::string& chip, int number) {
  const auto file = [&](std::string_view kind, std::string_view what) {
    return folder / fmt::format("{}{}_{}", kind, number, what);
  };
  const auto has = [](const fs::path& path) {
    std::error_code error;
    return fs::exists(path, error);
  };
  for (const auto& [kind, what] : {std::pair{"energy", "input"}, {"power", "input"}, {"power", "average"}}) {
    if (!has(file(kind, what))) continue;
    return Found{{{}, [micro = host::NumberFile(file(kind, what))] { return micro.read() / 1e6; }, kind[0] == 'e'},
                 chip,
                 first_line_of(file(kind, chip == "power_meter" ? "oem_info" : "label")),
                 file(kind, what)};
  }
  if (chip != "ina3221" || number > 3 || !has(file("curr", "input")) || first_line_of(file("in", "enable")) == "0")
    return std::nullopt;
  const auto read = [volts = host::NumberFile(file("in", "input")), amperes = host::NumberFile(file("curr", "input"))] {
    return volts.read() * amperes.read() / 1e6;
  };
  return Found{{{}, read, false}, chip, first_line_of(file("in", "label")), folder / "*_input"};
}

/// The number of a hwmon folder changes from boot to boot, so they go in the order of their devices.
std::vector<Found> find_channels() {
  std::multimap<std::string, fs::path> by_device;
  std::error_code error;
  for (const fs::path& folder : list_directory(system_root() / "sys/class/hwmon"))
    by_device.emplace(fs::canonical(folder / "device", error).string(), folder);
  std::vector<Found> all;
  for (const auto& [device, folder] : by_device) {
    std::string chip = first_line_of(folder / "name");
    if (chip.empty()) chip = first_line_of(folder / "device/name");
    for (int number = 1; number <= most_channels; ++number) {
      std::optional<Found> found = channel_in(folder, chip, number);
      if (!found) found = channel_in(folder / "device", chip, number);
      if (!found) continue;
      found->sensor.identity = fs::path(device).filename();
      // Only a chip with a sensor on each channel is known not to measure one thing in two ways.
      found->sensor.is_extra =
          chip != "ina3221" && (number > 1 || (chip != "power_meter" && chip != "amdgpu" && !chip.starts_with("ina2")));
      all.push_back(std::move(*found));
    }
  }
  return all;
}

/// One that fails while others work stays a line, so that the total is known to lack it.
void require_one_readable(const std::vector<Found>& all) {
  std::string trouble;
  for (const Found& found : all) {
    try {
      found.sensor.read();
      return;
    } catch (const Error& failure) {
      trouble = failure.what();
      if (failure.code() == host::no_permission) trouble += "; allow it with: sudo chmod a+r " + found.files.string();
    }
  }
  if (!all.empty()) throw Error(trouble);
  throw Error(
      "this machine has no hwmon sensor of power; virtual machines and most desktops have none. Try --device rapl",
      host::no_sensor);
}

/// On NVIDIA's Grace, the label is such as "CPU Power Socket 0". A module holds a Grace, and that the other two.
std::string name_on_grace(const std::string& label, const std::vector<Found>& all) {
  const std::string socket = label.substr(label.rfind(' ') + 1);
  const bool has_module = std::ranges::count(all, "Module Power Socket " + socket, &Found::label) > 0;
  const std::string part = to_lower(label.substr(0, label.find(' ')));
  if (part == "module") return part + socket;
  return (has_module ? "module" + socket + ".grace" : "grace" + socket) + (part == "grace" ? "" : "." + part);
}

std::string name_of(const Found& found, const std::vector<Found>& all) {
  if (found.label.find(" Power Socket ") != std::string::npos) return name_on_grace(found.label, all);
  const auto is_of_chip = [&](const Found& other) { return other.chip == found.chip; };
  const auto place = std::count_if(all.data(), &found, is_of_chip);
  // An AGX Orin's memory draws from its 5 V rail.
  if (found.label == "VDDQ_VDD2_1V8AO" && std::ranges::count(all, "VIN_SYS_5V0", &Found::label) > 0)
    return name_inside("VIN_SYS_5V0", found.label);
  std::string name = found.chip == "ina3221" && !found.label.empty() ? found.label
                     : std::ranges::count_if(all, is_of_chip) > 1    ? fmt::format("{}-{}", found.chip, place)
                                                                     : found.chip;
  std::ranges::replace(name, '.', '_');
  return name;
}

}  // namespace

host::Sensors find_sensors() {
  const std::vector<Found> all = find_channels();
  require_one_readable(all);
  host::Sensors sensors;
  for (const Found& found : all) {
    host::Sensor sensor = found.sensor;
    sensor.name = name_of(found, all);
    if (std::ranges::count(sensors, sensor.name, &host::Sensor::name) > 0)
      sensor.name += fmt::format("-{}", sensors.size());
    sensors.push_back(std::move(sensor));
  }
  // A server's own meter, or the input of a Jetson, holds all else. Of several such, nothing is known.
  const auto is_whole = [](const host::Sensor& sensor) {
    return sensor.name.starts_with("power_meter") || sensor.name == "VDD_IN" || sensor.name == "POM_5V_IN";
  };
  if (const auto whole = std::ranges::find_if(sensors, is_whole); whole != sensors.end()) {
    for (host::Sensor& sensor : sensors) {
      if (&sensor == &*whole) continue;
      sensor.is_extra = is_whole(sensor);
      if (!sensor.is_extra) sensor.name = name_inside(whole->name, sensor.name);
    }
  }
  if (std::ranges::all_of(sensors, &host::Sensor::is_extra)) sensors.front().is_extra = false;
  return sensors;
}

}  // namespace powermeter::hwmon
