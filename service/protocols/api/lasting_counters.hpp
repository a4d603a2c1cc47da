#pragma once

#include <map>

#include "service/daemon/served_meter.hpp"

namespace powermeter::service {

/// A meter's energy counters as they are published. With a store they go on where the last daemon's ended.
///
/// After a reboot they begin at zero instead: a power cut may have left an older state, and Prometheus would take a
/// small fall for a restart and bill all the rest again.
class LastingCounters {
 public:
  explicit LastingCounters(const ServedMeter& meter) : meter_(meter) {}

  /// Of these lines. No count is less than it was in any earlier answer.
  std::vector<EnergyCounter> read(Time time, const std::vector<powermeter::Line>& lines);

 private:
  struct Line {
    EnergyCounter carried;
    EnergyCounter published;
  };

  void resume();
  void save() const;

  const ServedMeter& meter_;
  std::mutex mutex_;
  std::string path_;
  bool has_resumed_ = false;
  Time time_{};
  std::map<std::string, Line> lines_;
};

}  // namespace powermeter::service
