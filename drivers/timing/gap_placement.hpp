#pragma once

#include <cmath>

#include "drivers/timing/timing_evidence.hpp"

namespace powermeter {

// The margins keep a position that is whole, but for rounding, from moving by a frame.
inline FrameNumber frames_ended_by(double position) {
  return static_cast<FrameNumber>(std::floor(position + 1e-4));
}

inline FrameNumber frames_begun_by(double position) {
  return static_cast<FrameNumber>(std::ceil(position - 1e-4));
}

/// Where a loss lies, and how long it is.
struct PlacedGap {
  FrameNumber first = 0;  ///< The frames from here to `end` may be spliced, and are dropped.
  FrameNumber end = 0;
  double uncertainty_frames = 0;
  double seconds = 0;
  std::int64_t frames = 0;
  std::size_t arrivals_before = 0;  ///< Of those that are held.
};

/// Places a step of the line that lies after `confirmed`, the last arrival that was on it.
PlacedGap place_gap(const TimingEvidence& evidence, double step_seconds, const Observation& confirmed,
                    std::span<const DamagedFrames> damage);

/// Takes the frames by which arrivals are early off the count of the damage before the first of them.
PlacedGap take_back_surplus(const TimingEvidence& evidence, double step_seconds, std::size_t first_early,
                            std::span<const DamagedFrames> damage);

}  // namespace powermeter
