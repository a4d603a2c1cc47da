#pragma once

#include "drivers/timing/timing_evidence.hpp"

namespace powermeter {

/// Why the oldest held arrivals were late.
struct TimingDecision {
  enum class Kind {
    too_soon,  ///< To say.
    delay,     ///< Nothing is missing before the first `arrivals`, and they belong to the present line.
    loss,      ///< Before them, the line steps by `seconds`. That is negative where noise was counted as frames.
    new_pace,  ///< Nothing is missing, but they have left the line.
  };

  Kind kind = Kind::too_soon;
  std::size_t arrivals = 0;
  double seconds = 0;
};

/// The model: bytes can be late but never early, and the meter's pace is steady. Delay comes back down, a loss is a
/// sudden step that stays, and a new pace creeps up. With `final`, no decision is put off.
TimingDecision decide_timing(const TimingEvidence& evidence, double now_seconds, bool final);

}  // namespace powermeter
