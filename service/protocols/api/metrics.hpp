#pragma once

#include "service/protocols/api/daemon_state.hpp"
#include "service/protocols/api/lasting_counters.hpp"

namespace powermeter::service {

/// The page for Prometheus.
class Metrics {
 public:
  explicit Metrics(const DaemonState& daemon);

  /// Prometheus stamps a scrape with the time at which it asked, so this waits for the rows up to then.
  std::string scrape();

 private:
  const DaemonState& daemon_;
  std::list<LastingCounters> counters_;
};

}  // namespace powermeter::service
