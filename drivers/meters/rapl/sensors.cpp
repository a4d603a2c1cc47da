#include "drivers/meters/rapl/sensors.hpp"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/calibration/lines.hpp"

namespace powermeter::rapl {
namespace {

namespace fs = std::filesystem;

/// A package holds its cores and graphics, but not its memory.
std::string name_of_zone(const std::string& package, const std::string& part) {
  if (part.empty()) return package;
  return part == "dram" ? "dram" + package.substr(std::min(package.find('-'), package.size())) : package + "." + part;
}

/// Each die of such a processor reports the whole socket.
bool is_amd() {
  std::ifstream info(system_root() / "proc/cpuinfo");
  std::string row;
  while (std::getline(info, row) && !row.starts_with("vendor_id")) {
  }
  return row.ends_with("AuthenticAMD");
}

host::Sensors find_zones(const std::string& prefix) {
  host::Sensors sensors;
  for (const fs::path& zone : list_directory(system_root() / "sys/class/powercap")) {
    if (!zone.filename().string().starts_with(prefix) || std::ranges::count(zone.filename().string(), ':') != 1)
      continue;
    const std::string package = first_line_of(zone / "name");
    if (package.find("-die-") != std::string::npos && !package.ends_with("-die-0") && is_amd()) continue;
    // Parts are in the package's folder, and linked beside it.
    std::vector<fs::path> folders = list_directory(zone);
    for (const fs::path& beside : list_directory(zone.parent_path())) folders.push_back(beside);
    std::erase_if(folders, [&](const fs::path& folder) {
      return !folder.filename().string().starts_with(zone.filename().string() + ":");
    });
    folders.push_back(zone);
    for (const fs::path& folder : folders) {
      const std::string name = name_of_zone(package, folder == zone ? "" : first_line_of(folder / "name"));
      if (std::ranges::count(sensors, name, &host::Sensor::name) > 0) continue;
      host::Sensor sensor{name, [file = host::NumberFile(folder / "energy_uj")] { return file.read() / 1e6; }};
      sensor.read();
      sensor.wraps_at = host::NumberFile(folder / "max_energy_range_uj").read() / 1e6;
      sensors.push_back(std::move(sensor));
    }
  }
  return sensors;
}

void add_perf_event(const fs::path& unit, const std::string& event, int cpu, const std::string& name,
                    host::Sensors& sensors) {
  const std::string config = first_line_of(unit / "events" / event);
  if (!config.starts_with("event=") || std::ranges::count(sensors, name, &host::Sensor::name) > 0) return;
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = static_cast<std::uint32_t>(host::NumberFile(unit / "type").read());
  attributes.config = std::strtoull(config.c_str() + config.find('=') + 1, nullptr, 0);
  const auto fd = std::make_shared<UniqueFd>(
      static_cast<int>(::syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  if (fd->get() < 0 && (errno == EACCES || errno == EPERM))
    throw Error("no permission to read RAPL's perf events", host::no_permission);
  if (fd->get() < 0) return;
  const double joules_per_count = parse_number(first_line_of(unit / "events" / (event + ".scale"))).value_or(0x1p-32);
  sensors.push_back({name, [fd, joules_per_count] {
                       std::uint64_t count = 0;
                       if (::read(fd->get(), &count, sizeof count) != sizeof count)
                         throw Error("its perf event has ended");
                       return static_cast<double>(count) * joules_per_count;
                     }});
}

host::Sensors find_perf_events() {
  const fs::path unit = system_root() / "sys/bus/event_source/devices/power";
  host::Sensors sensors;
  const std::string mask = first_line_of(unit / "cpumask");
  for (int socket = 0; const std::string_view cpus : split(mask, ',')) {
    const LineRange range = parse_line_range(cpus).value_or(LineRange{0, -1});
    for (int cpu = range.first; cpu <= range.last; ++cpu) {
      const std::string package = fmt::format("package-{}", socket++);
      for (const auto& [event, part] :
           {std::pair{"energy-pkg", ""}, {"energy-cores", "core"}, {"energy-gpu", "uncore"}, {"energy-ram", "dram"}})
        add_perf_event(unit, event, cpu, name_of_zone(package, part), sensors);
      add_perf_event(unit, "energy-psys", cpu, "psys", sensors);
    }
  }
  return sensors;
}

}  // namespace

host::Sensors find_sensors() {
  host::Sensors sensors;
  std::string refusal;
  // The zones that are read through memory repeat the others.
  for (const auto find :
       {+[] { return find_zones("intel-rapl:"); }, +[] { return find_zones("intel-rapl-mmio:"); }, find_perf_events}) {
    try {
      if (sensors.empty()) sensors = find();
    } catch (const Error& error) {
      if (error.code() != host::no_permission) throw;
      if (refusal.empty()) refusal = error.what();
    }
  }
  if (sensors.empty() && !refusal.empty())
    throw Error(refusal +
                    "; until the next boot, allow it with: sudo chmod a+r /sys/class/powercap/intel-rapl:*/energy_uj, "
                    "and for good with the udev rule in docs/host-sensors.md",
                host::no_permission);
  if (sensors.empty())
    throw Error(
        "this machine has no RAPL counters; virtual machines and most containers have none. On bare metal, try: sudo "
        "modprobe intel_rapl_msr",
        host::no_sensor);
  const auto order = [](const host::Sensor& sensor) {
    return std::pair(!sensor.name.starts_with("package"), sensor.name);
  };
  std::ranges::sort(sensors, {}, order);
  // It should hold the packages, but on some machines it reads less.
  for (host::Sensor& sensor : sensors)
    sensor.is_extra = sensor.name.starts_with("psys") && sensors.front().name.starts_with("package");
  return sensors;
}

}  // namespace powermeter::rapl
