#include "service/daemon/wall_clock_watch.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/energy/energy_rule.hpp"

namespace powermeter::service {

void WallClockWatch::look() {
  const Micros lead = clock_.wall_lead();
  const Micros step = lead - recorded_lead_;
  const bool is_stepped = std::chrono::abs(step) >= std::chrono::milliseconds(1);
  const bool follows = lead != Micros(0) && can_follow(lead);
  if (!is_stepped && !follows) return;

  const auto record = [&, meters = meters_.all()](Time now) {
    for (ServedMeter* const meter : meters) {
      if (is_stepped)
        meter->history().add(StoredEvent::of({.type = Event::Type::clock_step, .time = now, .duration = step}));
      if (follows) meter->history().add(StoredEvent::of_clock_followed(now, lead));
    }
  };
  follows ? clock_.follow(lead, record) : record(clock_.now());
  recorded_lead_ = follows ? Micros(0) : lead;

  const double seconds = seconds_between({}, Time(lead));
  sink_({.message =
             follows
                 ? fmt::format("the wall clock was stepped, and the daemon's has followed it by {:+.3f} s", seconds)
                 : fmt::format("warning: the wall clock was stepped, and is now {:+.3f} s from the daemon's, which {}",
                               seconds,
                               lead < Micros(0) ? "cannot go back while that would put new rows before old ones"
                                                : "follows only larger steps")});
}

bool WallClockWatch::can_follow(Micros lead) const {
  const std::vector<ServedMeter*> meters = meters_.all();
  return std::all_of(meters.begin(), meters.end(), [&](const ServedMeter* meter) {
    const ServedMeter::Health health = meter->health();
    // A shorter jump would be bridged, and so get energy for time that never was.
    if (lead > Micros(0)) return lead > longest_bridge(health.schema ? health.schema->period() : Micros(0));
    const std::optional<Span> rows = meter->history().extent();
    return health.state == ServedMeter::State::down &&
           (!rows || rows->to + std::chrono::seconds(1) < clock_.now() + lead);
  });
}

}  // namespace powermeter::service
