#include "drivers/configuration/selection.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/transport/port_name.hpp"
#include "drivers/transport/usb_adapter.hpp"

namespace powermeter {
namespace {

namespace fs = std::filesystem;
using Section = Configuration::Section;

std::string value_of(const Settings& settings, std::string_view key) {
  const auto found = settings.find(key);
  return found == settings.end() ? "" : found->second.value;
}

bool is_same_port(const std::string& a, const std::string& b) {
  if (!PortName(a).is_path() || !PortName(b).is_path()) return !a.empty() && to_lower(a) == to_lower(b);
  std::error_code error;
  const auto resolved = [&](const std::string& port) { return fs::weakly_canonical(fs::absolute(port, error), error); };
  return resolved(a) == resolved(b);
}

std::string serial_on(const std::string& port) {
  return usb_adapter_of(port).value_or(UsbAdapter{}).serial;
}

/// Whether the port is a link that udev keeps on this one board or socket.
bool is_telling_link(const std::string& port, const UsbAdapter& adapter) {
  std::error_code error;
  if (port.find("/dev/") == std::string::npos || !fs::is_symlink(port, error)) return false;
  if (port.find("/serial/by-path/") != std::string::npos) return true;
  return adapter.serial.empty() ? port.find("/serial/by-id/") == std::string::npos : !has_lookalike(adapter);
}

bool is_only_port_with(const std::string& serial) {
  const std::vector<UsbAdapter> adapters = list_usb_adapters();
  return std::count_if(adapters.begin(), adapters.end(),
                       [&](const auto& adapter) { return adapter.serial == serial; }) <= 1;
}

std::string how_to_tie(const std::optional<UsbAdapter>& adapter) {
  if (!adapter) return "its `usb_serial`";
  if (!adapter->serial.empty() && is_only_port_with(adapter->serial))
    return fmt::format("`usb_serial = {}`", adapter->serial);
  const std::string link = stable_path_of(*adapter);
  return link.empty() ? "its link in /dev/serial/by-path as the `port`" : fmt::format("`port = {}`", link);
}

/// A table that is tied only to a name such as ttyACM0 goes to whichever board has that name today.
void check_board_is_known(const Configuration& configuration, const Section& section, Selection& selection) {
  const std::string port = value_of(section.settings, "port");
  const std::string serial = value_of(section.settings, "usb_serial");
  const std::optional<UsbAdapter> adapter = usb_adapter_of(port);
  const bool will_be_usb =
      PortName(port).is_absent() && (port.starts_with("/dev/ttyACM") || port.starts_with("/dev/ttyUSB"));
  if ((!serial.empty() && is_only_port_with(serial)) || (adapter ? is_telling_link(port, *adapter) : !will_be_usb))
    return;

  const std::vector<UsbAdapter> adapters = list_usb_adapters();
  const bool has_twin = adapter && std::any_of(adapters.begin(), adapters.end(), [&](const UsbAdapter& other) {
                          return other.device != adapter->device && other.usb_id() == adapter->usb_id();
                        });
  const auto is_rival = [&](const Section& other) {
    if (&other == &section) return false;
    // One with a serial number can be ruled out, but only while there is a board to ask.
    if (other.settings.contains("usb_serial") && adapter)
      return value_of(other.settings, "usb_serial") == adapter->serial;
    const std::string its_port = value_of(other.settings, "port");
    const bool is_on_usb = other.settings.contains("usb_serial") || PortName(its_port).is_serial();
    return is_on_usb && !is_same_port(its_port, port) &&
           to_lower(value_of(other.settings, "device")) == to_lower(value_of(section.settings, "device"));
  };
  const bool may_be_swapped =
      has_twin || std::any_of(configuration.sections().begin(), configuration.sections().end(), is_rival);
  const std::string message = fmt::format(
      "[{0}] knows its board only as {1}, {2}; once the right board is there, put {3} in [{0}] of {4}", section.name,
      port, may_be_swapped ? "and another board may have that name now" : "a name that any board can get",
      how_to_tie(adapter), configuration.path());
  if (may_be_swapped) throw InputError(message);
  selection.warnings.push_back(message);
}

/// For a section that was asked for by name, together with a port.
void check_port_fits(const Configuration& configuration, const Section& section, const std::string& port) {
  const std::string serial = value_of(section.settings, "usb_serial");
  const std::vector<const Section*> owners = sections_for_port(configuration, port);
  if (!serial.empty() && !PortName(port).is_absent() && serial_on(port) != serial) {
    throw InputError(fmt::format("{} is not the board of [{}], whose USB serial number is {}; leave the port out", port,
                                 section.name, serial));
  }
  if (!owners.empty() && std::count(owners.begin(), owners.end(), &section) == 0) {
    throw InputError(fmt::format("{} is the board of [{}], not of [{}]; leave the port out", port, owners.front()->name,
                                 section.name));
  }
}

const Section* section_by_name(const Configuration& configuration, const std::string& meter) {
  if (const Section* section = configuration.find(meter)) return section;
  const std::string names = join(configuration.sections(), ", ", &Section::name);
  throw InputError(fmt::format("--meter: there is no [{}] in {}{}", printable(meter), configuration.path(),
                               names.empty() ? "" : ", only " + names));
}

const Section* section_by_port(const Configuration& configuration, const Settings& flags, Selection& selection) {
  const std::string port = value_of(flags, "port");
  const std::string device = to_lower(value_of(flags, "device"));
  std::vector<const Section*> matches = sections_for_port(configuration, port);
  std::erase_if(matches, [&](const Section* section) {
    const std::string its_device = to_lower(value_of(section->settings, "device"));
    return !device.empty() && !its_device.empty() && its_device != device;
  });
  if (matches.size() > 1) {
    throw InputError(
        fmt::format("both [{}] and [{}] describe {}; choose with --meter", matches[0]->name, matches[1]->name, port));
  }
  if (!matches.empty()) return matches.front();
  for (const Section& section : configuration.sections()) {
    const std::string serial = value_of(section.settings, "usb_serial");
    if (serial.empty() || serial == serial_on(port) || !is_same_port(value_of(section.settings, "port"), port))
      continue;
    selection.warnings.push_back(
        fmt::format("{} is not the board of [{}], whose USB serial number is {}, so that section is not used", port,
                    section.name, serial));
  }
  return nullptr;
}

}  // namespace

bool MeterArguments::name_a_meter() const {
  return flags.contains("port") || !meter.empty() || is_host_device(value_of(flags, "device"));
}

Selection MeterArguments::select() const {
  if (!name_a_meter())
    throw InputError("give a PORT, or --meter NAME; `powermeter list` shows both, and this machine's own sensors");
  // A recording does not depend on this machine's meters, so a fault in their configuration must not stop it.
  const bool needs_file = !meter.empty() || !config.empty() || PortName(value_of(flags, "port")).is_meter();
  return needs_file ? select_meter(Configuration::load(config), meter, flags) : Selection{{}, flags};
}

Selection select_meter(const Configuration& configuration, const std::string& meter, const Settings& flags) {
  Selection selection{{}, flags};
  if (is_host_device(meter)) {
    const Section* const own = configuration.find(meter);
    if (own == nullptr || !own->settings.contains("device"))
      selection.settings.emplace("device", Setting{meter, "--meter"});
    if (own == nullptr) return selection;
  }
  const std::string port = value_of(flags, "port");
  const Section* const section =
      meter.empty() ? section_by_port(configuration, flags, selection) : section_by_name(configuration, meter);
  if (section == nullptr) return selection;
  if (!section->fault.empty()) throw InputError(section->fault);
  selection.meter = section->name;
  selection.settings.insert(section->settings.begin(), section->settings.end());

  const bool has_own_table = flags.contains("calibration");
  if (!has_own_table && PortName(port).is_meter()) check_port_fits(configuration, *section, port);
  if (!port.empty() && (!PortName(port).is_meter() || (!PortName(port).is_absent() &&
                                                       serial_on(port) != value_of(section->settings, "usb_serial")))) {
    selection.settings.erase("usb_serial");
  }
  const bool is_its_port = port.empty() || is_same_port(port, value_of(section->settings, "port"));
  if (is_its_port && !has_own_table && section->settings.contains("calibration"))
    check_board_is_known(configuration, *section, selection);
  return selection;
}

std::vector<const Section*> sections_for_port(const Configuration& configuration, const std::string& port) {
  if (!PortName(port).is_meter()) return {};
  const std::string serial = serial_on(port);
  // The ports of one adapter share a serial number, and so do some clones.
  const bool is_unique = !serial.empty() && is_only_port_with(serial);
  std::vector<const Section*> by_serial;
  std::vector<const Section*> by_name;
  for (const Section& section : configuration.sections()) {
    const std::string its_serial = value_of(section.settings, "usb_serial");
    const bool has_name = is_same_port(value_of(section.settings, "port"), port);
    if (!its_serial.empty() && its_serial == serial && (is_unique || has_name)) {
      by_serial.push_back(&section);
    } else if (has_name && (its_serial.empty() || PortName(port).is_absent())) {
      by_name.push_back(&section);
    }
  }
  return by_serial.empty() ? by_name : by_serial;
}

void remember_port(Configuration& configuration, const std::string& meter, const std::string& port) {
  const std::optional<UsbAdapter> adapter = usb_adapter_of(port);
  const std::string stable = adapter ? stable_path_of(*adapter) : "";
  const std::string absolute = PortName(port).is_path() ? fs::absolute(port).lexically_normal().string() : port;
  configuration.set(meter, "port", stable.empty() ? absolute : stable);
  if (adapter && !adapter->serial.empty()) {
    configuration.set(meter, "usb_serial", adapter->serial);
  } else {
    configuration.remove(meter, "usb_serial");
  }
}

}  // namespace powermeter
