#pragma once

#include "service/daemon/meters.hpp"

namespace powermeter::service {

/// Records each step of the wall clock in every meter's events, and moves the daemon's clock after it where that loses
/// no row and invents no energy. For one thread.
class WallClockWatch {
 public:
  /// Messages for the admin go to `sink`.
  WallClockWatch(DaemonClock& clock, const Meters& meters, EventSink sink)
      : clock_(clock), meters_(meters), sink_(std::move(sink)) {}

  void look();

 private:
  [[nodiscard]] bool can_follow(Micros lead) const;

  DaemonClock& clock_;
  const Meters& meters_;
  EventSink sink_;
  Micros recorded_lead_{};
};

}  // namespace powermeter::service
