#include "drivers/transport/usb_adapter.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <cstdlib>
#include <fstream>

#include <fmt/core.h>

#include "drivers/transport/directory.hpp"

namespace powermeter {
namespace {

namespace fs = std::filesystem;

fs::path sysfs() {
  const char* const elsewhere = ::secure_getenv("POWERMETER_SYSFS");
  return elsewhere != nullptr ? elsewhere : "/sys";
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
  return fmt::format("USB device {}:{} {}", vendor_id, product_id,
                     serial.empty() ? "in socket " + socket : "with serial number " + serial);
}

std::optional<UsbAdapter> usb_adapter_of(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISCHR(status.st_mode)) return std::nullopt;
  return describe_terminal(sysfs() / fmt::format("dev/char/{}:{}", major(status.st_rdev), minor(status.st_rdev)));
}

std::vector<UsbAdapter> list_usb_adapters() {
  std::vector<UsbAdapter> adapters;
  for (const fs::path& entry : list_directory(sysfs() / "class/tty")) {
    if (auto adapter = describe_terminal(entry)) adapters.push_back(std::move(*adapter));
  }
  return adapters;
}

}  // namespace powermeter
