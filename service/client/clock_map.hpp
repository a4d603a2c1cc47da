#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "service/client/daemon_client.hpp"

namespace powermeter::service {

/// From this machine's boot time to a daemon's clock, by pairs of the two that were taken at a job's begin and end.
struct ClockMap {
  struct Pair {
    Nanos boot{};
    Nanos offset{};
  };

  std::vector<Pair> pairs;

  /// Throws `Error`.
  void add_pair(DaemonClient& daemon);
  /// There must be a pair.
  [[nodiscard]] Nanos at(Nanos boot) const {
    const Pair& first = pairs.front();
    const Pair& last = pairs.back();
    if (last.boot <= first.boot) return boot + first.offset;
    const double share = std::clamp(to_seconds(boot - first.boot) / to_seconds(last.boot - first.boot), 0.0, 1.0);
    return boot + first.offset + from_seconds(share * to_seconds(last.offset - first.offset));
  }
  /// Empty, unless the pairs differ by more than drift explains.
  [[nodiscard]] std::string doubt() const;
};

}  // namespace powermeter::service
