#pragma once

#include <functional>
#include <optional>
#include <stop_token>

#include "drivers/open_stream.hpp"

namespace powermeter {

struct Spread {
  double median_seconds = 0;
  double p99_seconds = 0;
};

/// What a live meter gives on this machine.
struct ProbeResult {
  std::size_t lines = 0;
  double frames_per_second = 0;
  double limit_frames_per_second = 0;  ///< What the nominal baud rate, or the cycle, allows.
  Totals totals;
  double cpu_share = 0;  ///< Of one core, over all of this process's threads.
  double wakeups_per_second = 0;
  /// How long after its true time each frame arrives: the error of a logger that stamps arrivals.
  std::optional<Spread> arrival_jitter;
  /// How long after its fitted time the last byte of each packet arrives.
  std::optional<Spread> clock_residual;
};

struct ProbePlan {
  std::chrono::microseconds duration{};
  bool with_timing = true;
  std::stop_token stop;
  std::function<void(double)> on_progress;  ///< From 0 to 1.
};

/// Logs the meter to nowhere as `stream` would, and then for half as long reads every packet to see their timing.
/// Returns nothing if it was stopped.
std::optional<ProbeResult> probe(const Options& options, const StreamExtras& extras, const ProbePlan& plan);

}  // namespace powermeter
