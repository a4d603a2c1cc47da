#pragma once

#include <map>

#include "service/served_meter.hpp"

namespace powermeter::service {

/// A meter's energy counters as they are published. With a store they go on where the last daemon's ended.
///
/// After a reboot they begin at zero instead: a power cut may have left an older state, and Prometheus would take a
/// small fall for a restart and bill all the rest again.
class LastingCounters {
 public:
  struct Counts {
    double joules = 0;
    double negative_joules = 0;
    double seconds = 0;
  };

  explicit LastingCounters(const ServedMeter& meter) : meter_(meter) {}

  /// By line name. No count is less than it was in any earlier answer.
  std::vector<std::pair<std::string, Counts>> read(Time time);

 private:
  struct Line {
    Counts carried;
    Counts published;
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
