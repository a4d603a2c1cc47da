#pragma once

#include <chrono>
#include <optional>

namespace powermeter {

using Nanos = std::chrono::nanoseconds;
using Seconds = std::chrono::duration<double>;

inline double to_seconds(Nanos duration) {
  return Seconds(duration).count();
}

inline Nanos from_seconds(double seconds) {
  return std::chrono::round<Nanos>(Seconds(seconds));
}

/// CLOCK_BOOTTIME: never stepped, and running while the machine is suspended.
Nanos boot_time();

/// Boot time, shifted once to Unix time.
class HostClock {
 public:
  HostClock();

  [[nodiscard]] Nanos now() const { return at(boot_time()); }
  [[nodiscard]] Nanos at(Nanos since_boot) const { return since_boot + offset_; }

  /// How far the wall clock was stepped since the last call that returned a step.
  std::optional<Nanos> poll_step();

 private:
  Nanos offset_;
  Nanos latest_offset_;
};

}  // namespace powermeter
