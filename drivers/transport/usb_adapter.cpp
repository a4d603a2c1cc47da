#include "drivers/transport/usb_adapter.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <charconv>
#include <fstream>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"
#include "drivers/transport/usbtmc_port.hpp"

namespace powermeter {
namespace {

namespace fs = std::filesystem;

/// Such as "166:0", or empty.
std::string device_number(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISCHR(status.st_mode)) return {};
  return fmt::format("{}:{}", major(status.st_rdev), minor(status.st_rdev));
}

std::string device_of(const fs::path& terminal) {
  constexpr std::string_view key = "DEVNAME=";
  std::ifstream properties(terminal / "uevent");
  for (std::string line; std::getline(properties, line);) {
    if (line.starts_with(key)) return "/dev/" + line.substr(key.size());
  }
  return {};
}

std::optional<UsbAdapter> describe_terminal(const fs::path& entry) {
  std::error_code error;
  const fs::path terminal = fs::canonical(entry, error);
  UsbAdapter adapter;
  for (fs::path node = terminal; node.has_relative_path(); node = node.parent_path()) {
    if (adapter.interface.empty()) adapter.interface = first_line_of(node / "bInterfaceNumber");
    adapter.vendor_id = first_line_of(node / "idVendor");
    if (adapter.vendor_id.empty()) continue;
    adapter.product_id = first_line_of(node / "idProduct");
    adapter.serial = first_line_of(node / "serial");
    adapter.product = first_line_of(node / "product");
    const std::string latency = first_line_of(terminal / "device/latency_timer");
    if (int ms = 0; std::from_chars(latency.data(), latency.data() + latency.size(), ms).ec == std::errc())
      adapter.latency_ms = ms;
    adapter.socket = node.filename();
    adapter.device = device_of(terminal);
    return adapter;
  }
  return std::nullopt;
}

}  // namespace

bool UsbAdapter::is_same_board(const UsbAdapter& other) const {
  return vendor_id == other.vendor_id && product_id == other.product_id && interface == other.interface &&
         serial == other.serial && (!serial.empty() || socket == other.socket);
}

std::string UsbAdapter::describe() const {
  return fmt::format("USB device {} {}", usb_id(),
                     serial.empty() ? "in socket " + socket : "with serial number " + serial);
}

std::optional<UsbAdapter> usb_adapter_of(const std::string& path) {
  const std::string number = device_number(path);
  return number.empty() ? std::nullopt : describe_terminal(system_root() / "sys/dev/char" / number);
}

std::vector<UsbAdapter> list_usb_adapters() {
  std::vector<UsbAdapter> adapters;
  for (const fs::path& entry : list_directory(system_root() / "sys/class/tty")) {
    if (auto adapter = describe_terminal(entry)) adapters.push_back(std::move(*adapter));
  }
  for (const fs::path& entry : list_directory(system_root() / "sys/class/usbmisc")) {
    if (auto adapter = is_usbtmc(entry) ? describe_terminal(entry) : std::nullopt)
      adapters.push_back(std::move(*adapter));
  }
  return adapters;
}

std::vector<std::string> list_built_in_ports() {
  std::vector<std::string> devices;
  for (const fs::path& entry : list_directory(system_root() / "sys/class/tty")) {
    std::error_code error;
    // Type 0 is a slot that the kernel keeps for a UART that is not there.
    if (fs::exists(entry / "device", error) && first_line_of(entry / "type") != "0" && !describe_terminal(entry)) {
      devices.push_back(device_of(entry));
    }
  }
  return devices;
}

bool has_lookalike(const UsbAdapter& adapter) {
  const std::vector<UsbAdapter> others = list_usb_adapters();
  return std::any_of(others.begin(), others.end(), [&](const UsbAdapter& other) {
    return other.socket != adapter.socket && other.usb_id() == adapter.usb_id() && other.serial == adapter.serial;
  });
}

std::string stable_path_of(const UsbAdapter& adapter) {
  // A name that is made from a serial number goes to any of the adapters that share it, or that have none.
  std::vector<const char*> directories{"dev/powermeter", "dev/serial/by-id"};
  if (adapter.serial.empty()) {
    directories.back() = "dev/serial/by-path";
  } else if (has_lookalike(adapter)) {
    directories = {"dev/serial/by-path"};
  }
  for (const char* directory : directories) {
    for (const fs::path& link : list_directory(system_root() / directory)) {
      std::error_code error;
      if (fs::canonical(link, error) == adapter.device) return link;
    }
  }
  return {};
}

bool has_udev_property(const std::string& path, std::string_view property) {
  std::ifstream entries(system_root() / "run/udev/data" / fmt::format("c{}", device_number(path)));
  for (std::string line; std::getline(entries, line);) {
    if (line.starts_with("E:") && line.substr(2) == property) return true;
  }
  return false;
}

}  // namespace powermeter
