#pragma once

#include <string>

#include "tests/support/child.hpp"

namespace powermeter::test {

struct FakeAdapter {
  std::string socket = "1-1";
  std::string serial{};
  std::string usb_id = "2341:0042";
  bool has_latency_timer = false;
};

/// A made-up machine: /sys, udev's links, and a home directory with no configuration yet.
class FakeSystem {
 public:
  FakeSystem();

  /// Makes a port pass for a USB adapter. Returns its folder, from /sys on.
  std::string plug(const std::string& port, const FakeAdapter& adapter) const;  // NOLINT(modernize-use-nodiscard)
  void unplug(const std::string& socket) const;

  [[nodiscard]] const TempDir& root() const { return root_; }
  [[nodiscard]] std::string config() const { return root_ / config_name; }
  [[nodiscard]] ChildOptions in_use() const;

  /// The built program, on this machine.
  [[nodiscard]] Outcome run(const Arguments& arguments) const { return test::run(program(arguments), in_use()); }

  Arguments environment;  ///< Added for each program.

  static constexpr const char* config_name = "home/.config/powermeter/powermeter.conf";

 private:
  void link(const std::string& name, const std::string& target) const;

  TempDir root_;
};

}  // namespace powermeter::test
