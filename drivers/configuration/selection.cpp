#include "drivers/configuration/selection.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "drivers/core/text.hpp"
#include "drivers/transport/tcp.hpp"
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
  if (a.empty() || b.empty() || a.starts_with(tcp_scheme) || b.starts_with(tcp_scheme))
    return !a.empty() && to_lower(a) == to_lower(b);
  std::error_code error;
  const auto resolved = [&](const std::string& port) { return fs::weakly_canonical(fs::absolute(port, error), error); };
  return resolved(a) == resolved(b);
}

bool is_absent(const std::string& port) {
  std::error_code error;
  return !port.starts_with(tcp_scheme) && !fs::exists(port, error);
}

std::string serial_on(const std::string& port) {
  return usb_adapter_of(port).value_or(UsbAdapter{}).serial;
}

/// A link that udev keeps pointing at one board or socket, where the kernel numbers ports as they appear.
bool is_udev_link(const std::string& port) {
  std::error_code error;
  return port.find("/dev/") != std::string::npos && fs::is_symlink(port, error);
}

/// A table that is tied only to a name such as ttyACM0 goes to whichever board has that name today.
void check_board_is_known(const Configuration& configuration, const Section& section, Selection& selection) {
  const std::string port = value_of(section.settings, "port");
  const std::optional<UsbAdapter> adapter = usb_adapter_of(port);
  if (!adapter || section.settings.contains("usb_serial") || is_udev_link(port)) return;

  const std::string mend = fmt::format(
      "if the board there now is the right one, put `{}` in [{}] of {}",
      adapter->serial.empty()
          ? "port = " + (stable_path_of(*adapter).empty() ? "/dev/serial/by-path/..." : stable_path_of(*adapter))
          : "usb_serial = " + adapter->serial,
      section.name, configuration.path());
  const std::vector<UsbAdapter> adapters = list_usb_adapters();
  const auto& sections = configuration.sections();
  const bool has_twin = std::any_of(adapters.begin(), adapters.end(), [&](const UsbAdapter& other) {
    return other.device != adapter->device && other.usb_id() == adapter->usb_id();
  });
  const bool has_rival = std::any_of(sections.begin(), sections.end(), [&](const Section& other) {
    const std::string its_port = value_of(other.settings, "port");
    return &other != &section && !other.settings.contains("usb_serial") && !its_port.starts_with(tcp_scheme) &&
           is_meter_port(its_port) && !is_same_port(its_port, port) &&
           to_lower(value_of(other.settings, "device")) == to_lower(value_of(section.settings, "device"));
  });
  const bool is_taken = std::any_of(sections.begin(), sections.end(), [&](const Section& other) {
    return !adapter->serial.empty() && value_of(other.settings, "usb_serial") == adapter->serial;
  });
  if (has_twin || has_rival || is_taken) {
    throw InputError(fmt::format("[{}] knows its board only as {}, and another board may have that name now; {}",
                                 section.name, port, mend));
  }
  selection.warnings.push_back(
      fmt::format("[{}] knows its board only as {}, a name that any board can get; {}", section.name, port, mend));
}

const Section* section_by_name(const Configuration& configuration, const std::string& meter) {
  if (const Section* section = configuration.find(meter)) return section;
  std::string names;
  for (const Section& section : configuration.sections())
    names += fmt::format("{}{}", names.empty() ? "" : ", ", section.name);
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

Selection select_meter(const Configuration& configuration, const std::string& meter, const Settings& flags) {
  Selection selection{{}, flags};
  const std::string port = value_of(flags, "port");
  const Section* const section =
      meter.empty() ? section_by_port(configuration, flags, selection) : section_by_name(configuration, meter);
  if (section == nullptr) return selection;
  selection.meter = section->name;
  selection.settings.insert(section->settings.begin(), section->settings.end());

  const bool uses_its_table = section->settings.contains("calibration") && !flags.contains("calibration");
  const std::string serial = value_of(section->settings, "usb_serial");
  const bool is_elsewhere = !port.empty() && (!is_meter_port(port) || (!is_absent(port) && serial_on(port) != serial));
  if (!serial.empty() && is_elsewhere) {
    if (uses_its_table && is_meter_port(port)) {
      throw InputError(fmt::format("{} is not the board of [{}], whose USB serial number is {}; leave the port out",
                                   port, section->name, serial));
    }
    selection.settings.erase("usb_serial");
  }
  if (uses_its_table && (port.empty() || is_same_port(port, value_of(section->settings, "port")))) {
    check_board_is_known(configuration, *section, selection);
  }
  return selection;
}

std::vector<const Section*> sections_for_port(const Configuration& configuration, const std::string& port) {
  if (!is_meter_port(port)) return {};
  const std::string serial = serial_on(port);
  const std::vector<UsbAdapter> adapters = list_usb_adapters();
  // The ports of one adapter share a serial number, and so do some clones.
  const bool is_unique = std::count_if(adapters.begin(), adapters.end(),
                                       [&](const UsbAdapter& adapter) { return adapter.serial == serial; }) == 1;

  std::vector<const Section*> by_serial;
  std::vector<const Section*> by_name;
  for (const Section& section : configuration.sections()) {
    const std::string its_serial = value_of(section.settings, "usb_serial");
    const bool has_name = is_same_port(value_of(section.settings, "port"), port);
    if (!its_serial.empty() && its_serial == serial && (is_unique || has_name)) {
      by_serial.push_back(&section);
    } else if (has_name && (its_serial.empty() || is_absent(port))) {
      by_name.push_back(&section);
    }
  }
  return by_serial.empty() ? by_name : by_serial;
}

bool is_meter_port(const std::string& port) {
  std::error_code error;
  return !port.empty() && port != "sim" && port != "-" &&
         (!fs::exists(port, error) || fs::is_character_file(port, error));
}

void remember_port(Configuration& configuration, const std::string& meter, const std::string& port) {
  const std::optional<UsbAdapter> adapter = usb_adapter_of(port);
  const std::string stable = adapter ? stable_path_of(*adapter) : "";
  configuration.set(meter, "port",
                    !stable.empty()                ? stable
                    : port.starts_with(tcp_scheme) ? port
                                                   : fs::absolute(port).lexically_normal().string());
  if (adapter && !adapter->serial.empty()) {
    configuration.set(meter, "usb_serial", adapter->serial);
  } else {
    configuration.remove(meter, "usb_serial");
  }
}

}  // namespace powermeter
