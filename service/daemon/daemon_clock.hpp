#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "drivers/base/host_clock.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter::service {

/// The clock of a daemon's rows: a steady one, plus the steps by which it has followed the wall clock. For any thread.
class DaemonClock {
 public:
  /// Meters are read by this one.
  [[nodiscard]] const HostClock& steady() const { return steady_; }
  [[nodiscard]] Time steady_now() const { return to_time(steady_.now()); }

  [[nodiscard]] Time from_steady(Time time) const;
  [[nodiscard]] Time now() const { return from_steady(steady_now()); }

  /// How far the wall clock is ahead of ours.
  [[nodiscard]] Micros wall_lead() const;

  /// From now on, times are later by `step`. `announce` gets the last moment of the old clock, and while it runs nobody
  /// can read either, so whoever sees a new time or the announcement can count on the other.
  void follow(Micros step, const std::function<void(Time)>& announce);

  /// The time that has really passed since a row, so that a step does not make rows old.
  [[nodiscard]] Micros age_of(Time row) const;

 private:
  struct Step {
    Time steady_time;
    Micros lead;  // Over the steady clock, from then on.
  };

  HostClock steady_;
  mutable std::mutex mutex_;
  std::vector<Step> steps_{{Time::min(), {}}};
};

}  // namespace powermeter::service
