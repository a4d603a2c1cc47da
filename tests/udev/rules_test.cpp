// The real udevadm, on a made-up /sys, in a mount namespace of its own.

#include <unistd.h>

#include "drivers/base/text.hpp"
#include "drivers/transport/pseudo_terminal.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/fake_system.hpp"

namespace powermeter::test {
namespace {

Arguments in_namespace(const Arguments& command) {
  return Arguments{"unshare", ::geteuid() == 0 ? "--mount" : "-rm"} + command;
}

bool can_run_udev() {
  const bool can = run(in_namespace({"true"})).status == 0;
  if (!can) MESSAGE("SKIPPED: this user may not make a mount namespace");
  return can;
}

std::string udev_verdict(const FakeSystem& system, const std::string& rules, const std::string& device) {
  system.root().write("rules/70-test.rules", rules);
  const Outcome outcome = run(in_namespace({"sh", "-ec", R"(
      mount --bind "$1/sys" /sys
      mount -t tmpfs none /run
      for other in /etc/udev/rules.d /usr/local/lib/udev/rules.d; do [ ! -d $other ] || mount -t tmpfs none $other; done
      mount --bind "$1/rules" /lib/udev/rules.d
      mount -t tmpfs none /dev
      SYSTEMD_DEVICE_VERIFY_SYSFS=0 udevadm test --action=add "$2")",
                                            "sh", system.root().path(), device}));
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  CHECK_MESSAGE(!contains(to_lower(outcome.err), "invalid"), outcome.err);
  return outcome.out + outcome.err;
}

void check_is_set_up(const std::string& verdict) {
  for (const char* part : {"GROUP 20", "MODE 0660", "TAGS=:uaccess:", "ID_MM_DEVICE_IGNORE=1"})
    check_contains(verdict, part);
}

bool is_untouched(const std::string& verdict) {
  return !contains(verdict, "uaccess") && !contains(verdict, "/dev/powermeter") && !contains(verdict, "ID_MM");
}

}  // namespace

TEST_CASE("udev: the shipped rules set up a Mega and no generic adapter" * doctest::test_suite("plain")) {
  if (!can_run_udev()) return;
  const std::string rules = slurp(POWERMETER_SOURCE_DIR "/udev/70-powermeter.rules");
  const FakeSystem system;
  for (const char* id : {"2341:0010", "2341:0042", "2341:0210", "2341:0242", "2a03:0010", "2a03:0042"}) {
    const std::string verdict =
        udev_verdict(system, rules, system.plug("/dev/ttyFAKE0", {.serial = "8573A1", .usb_id = id}));
    check_is_set_up(verdict);
    check_contains(verdict, "DEVLINKS=/dev/powermeter/ardupower-8573A1\n");
  }
  CHECK(!contains(udev_verdict(system, rules, system.plug("/dev/ttyFAKE1", {.socket = "1-2"})), "DEVLINKS"));

  const std::string ftdi = system.plug("/dev/ttyFAKE2", {"1-3", "FT1", "0403:6001", true});
  CHECK(is_untouched(udev_verdict(system, rules, ftdi)));
  const std::string marked = udev_verdict(system, "ATTRS{serial}==\"FT1\", ENV{POWERMETER}=\"lmg450\"\n" + rules, ftdi);
  check_contains(marked, "/dev/powermeter/lmg450-FT1");
  check_contains(marked, "latency_timer' writing '1'");
}

TEST_CASE("udev: a printed rule matches its one adapter" * doctest::test_suite("plain")) {
  if (!can_run_udev()) return;
  for (const std::string serial : {"FT\"1|*", ""}) {
    const FakeSystem system;
    const PseudoTerminal terminal = PseudoTerminal::create(9600);
    const std::string ours = system.plug(terminal.path, {"1-1", serial, "0403:6001", true});
    const std::string other = system.plug("/dev/ttyFAKE1", {"1-2", serial.empty() ? "" : "FT2", "0403:6001", true});
    system.root().write(FakeSystem::config_name, "[wall rack]\nport = " + terminal.path);
    const std::string rule = system.run({"list", "--udev", terminal.path}).out;

    const std::string verdict = udev_verdict(system, rule, ours);
    check_is_set_up(verdict);
    check_contains(verdict, "DEVLINKS=/dev/powermeter/wall-rack\n");
    check_contains(verdict, "latency_timer' writing '1'");
    CHECK(is_untouched(udev_verdict(system, rule, other)));
  }
}

}  // namespace powermeter::test
