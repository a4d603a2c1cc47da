#include "drivers/base/host_clock.hpp"

#include <ctime>

namespace powermeter {
namespace {

using namespace std::chrono_literals;

Nanos read_clock(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + Nanos(now.tv_nsec);
}

Nanos unix_offset() {
  // Being preempted between the readings would look like a step, so bracket the wall clock and retry.
  for (Nanos allowed = 20us;; allowed *= 2) {
    const Nanos before = boot_time();
    const Nanos wall = read_clock(CLOCK_REALTIME);
    const Nanos spread = boot_time() - before;
    if (spread <= allowed) return wall - before - spread / 2;
  }
}

}  // namespace

Nanos boot_time() {
  return read_clock(CLOCK_BOOTTIME);
}

HostClock::HostClock() : offset_(unix_offset()), latest_offset_(offset_) {}

std::optional<Nanos> HostClock::poll_step() {
  // NTP slews both clocks alike, so only a step changes their difference.
  const Nanos step = unix_offset() - latest_offset_;
  if (std::chrono::abs(step) < 1ms) return std::nullopt;
  latest_offset_ += step;
  return step;
}

}  // namespace powermeter
