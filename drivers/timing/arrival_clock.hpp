#pragma once

#include <deque>
#include <vector>

#include "drivers/timing/frame_clock.hpp"

namespace powermeter {

/// Times each frame by its arrival, for a meter that has neither a clock nor a steady pace.
class ArrivalClock final : public FrameClock {
 public:
  explicit ArrivalClock(double period_seconds) : period_(period_seconds) {}

  void observe(const Observation& observation) override;
  void note_damage(FrameNumber /*first*/, std::int64_t /*frames*/) override {}
  std::optional<FrameTiming> next_timing(FrameNumber decoded, double now_seconds, bool final) override;

  /// A frame that came while the reader slept would have no time.
  [[nodiscard]] bool wants_every_arrival() const override { return true; }
  [[nodiscard]] double period_seconds() const override { return period_; }
  void reset() override { *this = ArrivalClock(period_); }

 private:
  struct Arrival : Observation {
    bool spans_pause;
  };

  void follow_pace(const Observation& arrival);

  double period_;
  std::optional<Observation> paced_from_;
  std::vector<double> intervals_;
  std::deque<Arrival> arrivals_;
  FrameNumber timed_ = 0;
  std::optional<double> last_seconds_;
  bool has_paused_in_frame_ = false;
  bool has_told_of_loss_ = false;  // Before the first of the arrivals.
};

}  // namespace powermeter
