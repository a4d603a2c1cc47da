#include "tests/support/fake_system.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <filesystem>

#include <fmt/core.h>

namespace powermeter::test {

namespace fs = std::filesystem;

FakeSystem::FakeSystem() {
  // An empty file, so that the search for one never goes on to this machine's /etc.
  root_.write(config_name, "");
  root_.write("sys/devices/usb1/uevent", "DEVTYPE=usb_device\n");
  root_.write("sys/devices/usb1/idVendor", "1d6b\n");
  root_.write("sys/devices/usb1/idProduct", "0002\n");
  root_.write("sys/devices/usb1/serial", "the-hub\n");
  fs::create_directories(root_ / "sys/bus/usb");
  link("sys/devices/usb1/subsystem", "sys/bus/usb");
}

std::string FakeSystem::plug(const std::string& port, const FakeAdapter& adapter) const {
  const fs::path device = fs::weakly_canonical(port);
  struct stat status {};
  const bool exists = ::stat(device.c_str(), &status) == 0;
  const dev_t number = exists ? status.st_rdev : makedev(166, 0);
  const std::string name = exists ? "tty" + adapter.socket : device.filename().string();

  const std::string usb = "sys/devices/usb1/" + adapter.socket;
  const std::string interface = fmt::format("{}/{}:1.0", usb, adapter.socket);
  const std::string terminal = fmt::format("{}/tty/{}", interface, name);
  root_.write(usb + "/uevent", "DEVTYPE=usb_device\n");
  root_.write(usb + "/idVendor", adapter.usb_id.substr(0, 4) + "\n");
  root_.write(usb + "/idProduct", adapter.usb_id.substr(5) + "\n");
  if (!adapter.serial.empty()) root_.write(usb + "/serial", adapter.serial + "\n");
  root_.write(interface + "/uevent", "DEVTYPE=usb_interface\n");
  root_.write(interface + "/bInterfaceNumber", "00\n");
  root_.write(interface + "/bInterfaceClass", "02\n");
  if (adapter.has_latency_timer) root_.write(interface + "/latency_timer", "16\n");
  root_.write(terminal + "/uevent", fmt::format("MAJOR={}\nMINOR={}\nDEVNAME={}\n", major(number), minor(number),
                                                device.lexically_relative("/dev").string()));
  link("sys/class/tty/" + name, terminal);
  link(fmt::format("sys/dev/char/{}:{}", major(number), minor(number)), terminal);
  link(usb + "/subsystem", "sys/bus/usb");
  link(interface + "/subsystem", "sys/bus/usb");
  link(terminal + "/subsystem", "sys/class/tty");
  link(terminal + "/device", interface);
  return "/" + terminal;
}

void FakeSystem::unplug(const std::string& socket) const {
  fs::remove_all(root_ / ("sys/devices/usb1/" + socket));
}

ChildOptions FakeSystem::in_use() const {
  return {.environment = environment + Arguments{"POWERMETER_SYSTEM_ROOT=" + root_.path(), "HOME=" + (root_ / "home"),
                                                 "POWERMETER_CONFIG="}};
}

void FakeSystem::link(const std::string& name, const std::string& target) const {
  const fs::path path = root_ / name;
  fs::create_directories(path.parent_path());
  fs::remove(path);
  fs::create_symlink(fs::path(root_ / target).lexically_relative(path.parent_path()), path);
}

}  // namespace powermeter::test
