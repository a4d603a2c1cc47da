#pragma once

#include <cstdint>
#include <optional>
#include <utility>

namespace powermeter {

/// Frames are numbered from 0 on each connection, damaged ones included. Frame n ends at position n + 1.
/// Where frames bear stamps, their number is the ticks of the meter's clock, and a clock's period is one tick.
using FrameNumber = std::int64_t;

/// No USB adapter keeps bytes this long (an FTDI keeps them for 16 ms).
inline constexpr double beyond_any_packet_seconds = 0.025;

/// How a read came about.
enum class Delivery {
  fresh,    ///< We were waiting for it, so its time is close to when its last byte was sent.
  drained,  ///< It may have lain in the kernel for a while.
  backlog,  ///< It filled the kernel's buffer, which may have overflowed.
};

/// "The stream had reached `position` by `seconds`."
struct Observation {
  double position = 0;
  double seconds = 0;
  Delivery delivery = Delivery::drained;
  /// Where the bytes began that the link handed over together. The observations of one such batch share it.
  double batch_began = position;
};

/// A clock's decision on the frames from `first`, where the previous timing ended, up to `end`.
struct FrameTiming {
  FrameNumber first = 0;
  FrameNumber end = 0;
  bool keep = true;  ///< If not, these frames lie where bytes went missing, and may be spliced.
  double first_seconds = 0;
  double period_seconds = 0;
  std::int64_t frames_missed = 0;  ///< At `end`. Negative corrects the estimate for damage there.
  double uncertainty_seconds = 0;  ///< How far from `end` they may really be.
};

/// Decides when frames were sent, and notices those that never came. A pure function of what it is told.
class FrameClock {
 public:
  virtual ~FrameClock() = default;

  virtual void observe(const Observation& observation) = 0;

  /// The decoder lost its way at frame `first`, for about `frames` frames.
  virtual void note_damage(FrameNumber first, std::int64_t frames) = 0;

  /// The next decision on the `decoded` frames so far, if one can be made. With `final`, none is put off.
  virtual std::optional<FrameTiming> next_timing(FrameNumber decoded, double now_seconds, bool final) = 0;

  /// Whether frames are being held, so that the reader should not sleep.
  [[nodiscard]] virtual bool wants_every_arrival() const = 0;

  [[nodiscard]] virtual double period_seconds() const = 0;

  /// How long this link may keep bytes back with nothing amiss.
  [[nodiscard]] virtual double longest_usual_delay_seconds() const { return 0; }

  /// How long after its fitted time the newest arrival came, if it was a fresh one.
  [[nodiscard]] virtual std::optional<double> residual_seconds() const { return std::nullopt; }

  /// Whether it has arrivals to go by.
  [[nodiscard]] virtual bool follows_host() const { return true; }

  /// Prepares for a new connection.
  virtual void reset() = 0;
};

/// For bytes with no recorded times: frame n is at n periods.
class AssumedClock final : public FrameClock {
 public:
  explicit AssumedClock(double period_seconds) : period_(period_seconds) {}

  void observe(const Observation& /*observation*/) override {}
  void note_damage(FrameNumber /*first*/, std::int64_t /*frames*/) override {}

  std::optional<FrameTiming> next_timing(FrameNumber decoded, double /*now_seconds*/, bool /*final*/) override {
    if (decoded == timed_) return std::nullopt;
    const FrameNumber first = std::exchange(timed_, decoded);
    return FrameTiming{.first = first,
                       .end = decoded,
                       .first_seconds = static_cast<double>(first) * period_,
                       .period_seconds = period_};
  }

  [[nodiscard]] bool wants_every_arrival() const override { return false; }
  [[nodiscard]] double period_seconds() const override { return period_; }
  [[nodiscard]] bool follows_host() const override { return false; }
  void reset() override { timed_ = 0; }

 private:
  double period_;
  FrameNumber timed_ = 0;
};

}  // namespace powermeter
