#pragma once

#include <future>
#include <map>

#include "service/protocols/api/daemon_state.hpp"
#include "service/protocols/api/lasting_counters.hpp"

namespace powermeter::service {

/// The page for Prometheus.
class Metrics {
 public:
  explicit Metrics(const DaemonState& daemon) : daemon_(daemon) {}

  /// Prometheus stamps a scrape with the time at which it asked, so this waits for the rows up to then. A meter whose
  /// disk hangs has no figures of its lines.
  std::string scrape();

  struct LineReadings {
    std::vector<Line> lines;
    std::vector<EnergyCounter> counters;
    MeterSums recent;
  };

 private:
  struct MeterState {
    explicit MeterState(const ServedMeter& meter) : counters(meter) {}

    LastingCounters counters;
    std::shared_future<LineReadings> latest;  // Reading and saving them may touch the disk.
  };

  std::shared_future<LineReadings> read_lines(const ServedMeter& meter, Time time);

  const DaemonState& daemon_;
  std::mutex mutex_;
  std::map<const ServedMeter*, MeterState> meters_;
};

}  // namespace powermeter::service
