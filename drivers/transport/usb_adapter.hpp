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
  std::string serial;             ///< Empty on many clones.
  std::string socket;             ///< Where it is plugged in, such as 1-1.4.
  std::string product;            ///< What it calls itself.
  std::optional<int> latency_ms;  ///< How long it keeps bytes back, where the driver says.
  std::string interface;          ///< Tells the ports of a multi-port adapter apart.

  /// Such as 2341:0042.
  [[nodiscard]] std::string usb_id() const { return vendor_id + ":" + product_id; }

  /// By serial number where there is one, else by socket.
  [[nodiscard]] bool is_same_board(const UsbAdapter& other) const;
  [[nodiscard]] std::string describe() const;
};

/// The adapter behind a port or a link to one, if it is a USB port.
std::optional<UsbAdapter> usb_adapter_of(const std::string& path);

std::vector<UsbAdapter> list_usb_adapters();

/// The devices of the serial ports that are not on USB.
std::vector<std::string> list_built_in_ports();

/// Whether another adapter that is plugged in has the same ids and serial number, as clones do.
bool has_lookalike(const UsbAdapter& adapter);

/// A link to the adapter that will lead to it after any replugging or reboot. Empty if udev has made none.
std::string stable_path_of(const UsbAdapter& adapter);

/// Whether udev has given the port this property, such as "ID_MM_DEVICE_IGNORE=1".
bool has_udev_property(const std::string& path, std::string_view property);

}  // namespace powermeter
