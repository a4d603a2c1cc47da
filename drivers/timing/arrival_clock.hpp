#pragma once

#include <vector>

#include "drivers/timing/frame_clock.hpp"

namespace powermeter {

/// Times each frame by its arrival, for a meter so slow that the link's delay does not matter.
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
  double period_;
  std::vector<Observation> arrivals_;
  FrameNumber timed_ = 0;
  std::optional<double> last_seconds_;
  bool has_told_of_loss_ = false;  // Before the first of the arrivals.
};

}  // namespace powermeter
