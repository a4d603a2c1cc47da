#pragma once

#include "service/daemon/housekeeper.hpp"
#include "service/protocols/net/listener.hpp"
#include "service/protocols/push/pusher.hpp"

namespace powermeter::service {

/// The parts of a running daemon, as its HTTP interface sees them.
struct DaemonState {
  std::string host;
  DaemonClock clock{};
  SpoolRoom spools{};
  Meters meters{};
  std::optional<Housekeeper> housekeeper{};  ///< With a store.
  std::list<Pusher> pushers{};
  std::vector<std::pair<std::string_view, const Listener*>> listeners{};  ///< With their protocols.

  [[nodiscard]] Time now() const { return clock.now(); }
  [[nodiscard]] double clock_step_seconds() const { return seconds_between({}, Time(clock.wall_lead())); }
};

}  // namespace powermeter::service
