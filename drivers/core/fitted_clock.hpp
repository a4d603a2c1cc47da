#pragma once

#include <span>
#include <vector>

#include "drivers/core/device.hpp"
#include "drivers/core/envelope.hpp"
#include "drivers/core/frame_clock.hpp"

namespace powermeter {

/// Times frames from the meter's own steady pace, as the envelope of their arrivals shows it.
///
/// An arrival on the envelope proves that nothing before it went missing, and releases those frames. A late one
/// holds them. If arrivals stay late, bytes were lost: the envelope moves by that step and keeps its slope.
class FittedClock final : public FrameClock {
 public:
  /// Stamps account for all of a loss but its whole turns of `wrap` frame numbers.
  FittedClock(Pacing pacing, double nominal_period_seconds, int wrap = 1);

  void observe(const Observation& observation) override;
  void note_damage(FrameNumber first, std::int64_t frames) override;
  std::optional<Ruling> next_ruling(FrameNumber decoded, double now_seconds, bool final) override;
  [[nodiscard]] bool wants_every_arrival() const override;
  [[nodiscard]] double period_seconds() const override { return envelope_.period_seconds(); }
  [[nodiscard]] std::optional<double> residual_seconds() const override;
  void reset() override;

 private:
  struct Damage {
    FrameNumber first;
    std::int64_t frames;
  };

  /// Where a step lies: frames from `first` to `end` are dropped.
  struct Place {
    FrameNumber first = 0;
    FrameNumber end = 0;
    double uncertainty_frames = 0;
  };

  struct Step {
    Place place;
    double seconds = 0;
    std::int64_t frames = 0;
  };

  bool try_to_start(double now_seconds, bool final);
  void accept_punctual(double now_seconds, bool final);
  bool take_back_surplus(const Observation& observation);
  void take_back_delay(const Observation& observation);
  void follow_cycle(const Observation& fresh);
  [[nodiscard]] bool has_cycle_grown() const;
  bool follow_creep(double step_seconds);
  void discount_catching_up(double step_seconds);
  void mend_slope();
  void judge_late(double now_seconds, bool final);
  [[nodiscard]] std::optional<double> lasting_lateness(double now_seconds, bool final) const;
  [[nodiscard]] Place locate(double step_seconds) const;
  [[nodiscard]] std::optional<Place> locate_by_damage(double from, double to) const;
  void confirm(std::size_t count);
  Ruling time_frames_until(FrameNumber end);
  Ruling take_step();

  std::optional<double> measure_period(std::span<const Observation> observations);
  [[nodiscard]] double lateness(const Observation& observation) const;
  [[nodiscard]] double tolerance() const;
  [[nodiscard]] bool is_continuous() const { return pacing_ != Pacing::by_frames; }

  Pacing pacing_;
  double nominal_period_;
  int wrap_;
  Envelope envelope_;
  std::vector<Observation> held_;       // Not yet known to have no loss before them.
  std::vector<Damage> damage_;          // Among the frames not yet ruled on.
  std::vector<Observation> off_cycle_;  // The last fresh one on the line, and the late ones since.
  std::vector<double> scratch_;
  std::optional<Step> step_;
  Observation confirmed_;
  FrameNumber ruled_ = 0;
  std::optional<double> last_ruled_seconds_;
  double jitter_seconds_ = 0;
  double stepped_seconds_ = 0;
  bool started_ = false;
  bool is_resumed_ = false;
};

}  // namespace powermeter
