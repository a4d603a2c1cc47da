#pragma once

#include <algorithm>
#include <span>

#include "drivers/timing/envelope.hpp"
#include "drivers/timing/link_delays.hpp"

namespace powermeter {

/// Less lateness than this is never taken for a loss.
inline constexpr double least_tolerance_seconds = 0.00075;

/// What a meter's positions count.
struct Pace {
  enum class Unit {
    bytes,   ///< Frames on a full line, and so fractions of them too.
    cycles,  ///< Whole frames, with silence in between.
    ticks,   ///< Those of a clock in the meter.
  };

  Unit unit = Unit::bytes;
  double nominal_period_seconds = 0;
  int wrap = 1;            ///< Stamps account for all of a loss but its whole turns of this many ticks.
  double frame_ticks = 1;  ///< From one frame to the next.

  [[nodiscard]] bool is_sparse() const { return unit == Unit::cycles; }
};

/// Bytes that made no frame, counted as `frames` from `first` on.
struct DamagedFrames {
  FrameNumber first = 0;
  std::int64_t frames = 0;
};

/// An arrival that is not yet known to have no loss before it.
struct HeldArrival : Observation {
  bool follows_damage = false;  ///< So its position rests on a guess of how many frames that was.

  [[nodiscard]] bool is_fresh() const { return delivery == Delivery::fresh; }
};

/// All that a decision on held arrivals may rest on.
struct TimingEvidence {
  const Pace& pace;
  const Envelope& line;
  const LinkDelays& link;
  std::span<const HeldArrival> held;

  /// Less than this cannot be a loss. Nor can a return to the nominal pace, from one that looked quicker.
  [[nodiscard]] double smallest_loss_seconds() const {
    const double period = line.period_seconds();
    return std::max(0.75 * pace.wrap * period, 1.3 * pace.nominal_period_seconds - period);
  }

  /// The last packet before a loss can be late only because it was not full.
  [[nodiscard]] bool may_be_short_packet(const HeldArrival& arrival) const {
    return !pace.is_sparse() && !arrival.follows_damage && line.lateness(arrival) < beyond_any_packet_seconds;
  }

  /// An arrival that is less late than this is on time.
  [[nodiscard]] double tolerance_seconds(bool follows_damage = false) const {
    // More than an adapter holds a frame back, and less than a mains period at 50 Hz.
    constexpr double least_for_cycles = 0.018;
    // A busy host can be this late for a while, so with no damage to back it, a step must be larger.
    constexpr double least_without_damage = 0.0012;
    // A link that has just stalled must not blind us to long losses.
    constexpr double most = 0.5;
    const double least = pace.is_sparse() ? least_for_cycles : least_without_damage;
    const double jitter = std::min(4 * link.jitter_seconds(), most);
    return std::max(jitter, follows_damage ? std::max(smallest_loss_seconds(), least_tolerance_seconds) : least);
  }
};

}  // namespace powermeter
