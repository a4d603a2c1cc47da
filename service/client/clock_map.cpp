#include "service/client/clock_map.hpp"

#include <cmath>

#include <fmt/core.h>

namespace powermeter::service {

void ClockMap::add_pair(DaemonClient& daemon) {
  const HostClock clock;
  const ClockLink link = daemon.measure_clock(clock, 8);
  pairs.push_back({boot_time(), clock.at(link.offset)});
}

std::string ClockMap::doubt() const {
  constexpr double greatest_drift = 2e-4;
  constexpr double slowest_round_trip_seconds = 0.02;
  if (pairs.empty()) return {};
  const double moved = to_seconds(pairs.back().offset - pairs.front().offset);
  if (std::fabs(moved) <
      slowest_round_trip_seconds + greatest_drift * to_seconds(pairs.back().boot - pairs.front().boot))
    return {};
  return fmt::format("the daemon's clock moved by {:+.3f} s during the job, so times may be off by as much", moved);
}

}  // namespace powermeter::service
