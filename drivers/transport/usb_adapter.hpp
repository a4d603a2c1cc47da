#pragma once

#include <optional>
#include <string>
#include <vector>

namespace powermeter {

/// A USB serial port, as sysfs describes it. Nothing here opens a port.
struct UsbAdapter {
  std::string device;  ///< Such as /dev/ttyACM0.
  std::string vendor_id;
  std::string product_id;
  std::string serial;     ///< Empty on many clones.
  std::string socket;     ///< Where it is plugged in, such as 1-1.4.
  std::string interface;  ///< Tells the ports of a multi-port adapter apart.

  /// By serial number where there is one, else by socket.
  [[nodiscard]] bool is_same_board(const UsbAdapter& other) const;
  [[nodiscard]] std::string describe() const;
};

/// The adapter behind a port or a link to one, if it is a USB port.
std::optional<UsbAdapter> usb_adapter_of(const std::string& path);

std::vector<UsbAdapter> list_usb_adapters();

}  // namespace powermeter
