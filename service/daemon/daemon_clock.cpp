#include "service/daemon/daemon_clock.hpp"

#include <algorithm>

namespace powermeter::service {

Time DaemonClock::from_steady(Time time) const {
  const std::lock_guard lock(mutex_);
  return time + std::find_if(steps_.rbegin(), steps_.rend() - 1, [&](const Step& step) {
                  return step.steady_time < time;
                })->lead;
}

Micros DaemonClock::wall_lead() const {
  const Micros over_steady = std::chrono::round<Micros>(HostClock(steady_).poll_step().value_or(Nanos(0)));
  const std::lock_guard lock(mutex_);
  const Micros lead = over_steady - steps_.back().lead;
  // Two clocks cannot be read at the very same moment.
  return std::chrono::abs(lead) < std::chrono::milliseconds(1) ? Micros(0) : lead;
}

void DaemonClock::follow(Micros step, const std::function<void(Time)>& announce) {
  const std::lock_guard lock(mutex_);
  const Time steady_time = steady_now();
  announce(steady_time + steps_.back().lead);
  steps_.push_back({steady_time, steps_.back().lead + step});
}

Micros DaemonClock::age_of(Time row) const {
  const std::lock_guard lock(mutex_);
  const auto began_before = [&](const Step& step) { return step.steady_time + step.lead < row; };
  return steady_now() + std::find_if(steps_.rbegin(), steps_.rend() - 1, began_before)->lead - row;
}

}  // namespace powermeter::service
