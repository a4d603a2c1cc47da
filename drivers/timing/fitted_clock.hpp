#pragma once

#include <vector>

#include "drivers/timing/gap_placement.hpp"
#include "drivers/timing/timing_decision.hpp"

namespace powermeter {

/// Times frames from the meter's own steady pace, as the line under their arrivals shows it.
///
/// It holds frames until `decide_timing` has explained their arrivals, and then acts: it adds them to the line, moves
/// the line across a gap, or begins a new one.
class FittedClock final : public FrameClock {
 public:
  explicit FittedClock(const Pace& pace);

  void observe(const Observation& observation) override;
  void note_damage(FrameNumber first, std::int64_t frames) override;
  std::optional<FrameTiming> next_timing(FrameNumber decoded, double now_seconds, bool final) override;
  [[nodiscard]] bool wants_every_arrival() const override { return !has_started_ || !held_.empty(); }
  [[nodiscard]] double period_seconds() const override { return line_.period_seconds(); }
  [[nodiscard]] double longest_usual_delay_seconds() const override;
  [[nodiscard]] std::optional<double> residual_seconds() const override;
  void reset() override;

 private:
  [[nodiscard]] TimingEvidence evidence() const { return {pace_, line_, link_, held_}; }
  [[nodiscard]] std::vector<Observation> batches_among(std::size_t arrivals) const;
  bool try_to_start(double now_seconds, bool final);
  void follow(const TimingDecision& decision);
  void confirm(std::size_t arrivals);
  FrameTiming time_frames_until(FrameNumber end, double arrived_seconds);
  FrameTiming cross_gap(FrameNumber decoded);

  Pace pace_;
  Envelope line_;
  LinkDelays link_;
  std::vector<HeldArrival> held_;
  std::vector<Observation> confirmed_;  // The latest that were, so never empty once there is a line.
  std::vector<DamagedFrames> damage_;   // Among the frames not yet ruled on.
  std::optional<PlacedGap> gap_;
  FrameNumber timed_ = 0;
  std::optional<double> last_ruled_seconds_;
  unsigned punctual_arrivals_ = 0;
  bool has_new_damage_ = false;
  bool has_started_ = false;
  bool is_resumed_ = false;
};

}  // namespace powermeter
