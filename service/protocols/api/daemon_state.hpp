#pragma once

#include "service/daemon/served_meter.hpp"
#include "service/protocols/net/listener.hpp"
#include "service/protocols/push/pusher.hpp"

namespace powermeter::service {

/// The parts of a running daemon, as its HTTP interface sees them.
struct DaemonState {
  std::string host;
  HostClock clock;
  Meters meters{};
  std::list<Pusher> pushers{};
  std::vector<std::pair<std::string_view, const Listener*>> listeners{};  ///< With their protocols.

  [[nodiscard]] Time now() const { return to_time(clock.now()); }
  /// How far the wall clock has been stepped away from ours.
  [[nodiscard]] double clock_step_seconds() const {
    return to_seconds(HostClock(clock).poll_step().value_or(Nanos(0)));
  }
};

}  // namespace powermeter::service
