#pragma once

#include <algorithm>
#include <array>

#include <powermeter/codec/decoder.hpp>

namespace powermeter {

/// The steps from one frame's stamp to the next that are no loss, learnt from the stream. A loss of nearly whole turns
/// of the meter's clock looks much like jitter, so the band is only as wide as this device needs.
class StampSteps {
 public:
  /// `learn` looks at this many frames.
  static constexpr std::size_t frames_to_learn = 33;

  /// Later steps may lie `margin` ticks beyond the first ones.
  StampSteps(int wrap, int nominal, int margin) noexcept : wrap_(wrap), nominal_(nominal), margin_(margin) { reset(); }

  void reset() noexcept {
    usual_ = nominal_;
    least_ = 0;
    most_ = wrap_;
    is_learnt_ = false;
    last_stamp_ = -1;
  }

  [[nodiscard]] bool is_learnt() const noexcept { return is_learnt_; }
  [[nodiscard]] int between(int stamp, int next) const noexcept { return ((next - stamp - 1) & (wrap_ - 1)) + 1; }
  [[nodiscard]] bool holds(int step) const noexcept {
    return is_near(step) && step >= least_ - margin_ && step <= most_ + margin_;
  }

  /// From the frames that the bytes begin with. `stamp_of` gives that of one, or -1 if it is none.
  template <typename StampOf>
  void learn(Bytes bytes, std::size_t frame_size, StampOf stamp_of) noexcept {
    std::array<int, frames_to_learn - 1> steps{};
    auto* end = steps.begin();
    for (; end != steps.end() && bytes.size() >= 2 * frame_size; bytes = bytes.subspan(frame_size)) {
      const int next = stamp_of(bytes.subspan(frame_size, frame_size));
      if (next < 0) break;
      *end++ = between(stamp_of(bytes.first(frame_size)), next);
    }
    if (end - steps.begin() < 3) return;
    std::sort(steps.begin(), end);
    const int median = steps[static_cast<std::size_t>(end - steps.begin() - 1) / 2];
    if (median > wrap_ / 2) return;
    usual_ = median;
    is_learnt_ = end == steps.end();
    if (!is_learnt_) return;
    end = std::remove_if(steps.begin(), end, [&](int step) { return !is_near(step); });
    least_ = steps.front();
    most_ = *(end - 1);
    odd_in_a_row_ = 0;
  }

  /// Takes a step that `holds` has refused.
  void note_odd(int step) noexcept {
    if (is_near(step)) {
      // It may be jitter that the first steps did not show. If so, it will come again.
      least_ = std::min(least_, std::max(step, least_ - 2));
      most_ = std::max(most_, std::min(step, most_ + 2));
    }
    // Another pace shows itself by lasting.
    if (++odd_in_a_row_ == 16) reset();
  }

  /// For a frame that is passed on.
  Stamp accept(std::uint16_t ticks, bool is_marked = false) noexcept {
    const bool follows_jump = last_stamp_ >= 0 && !holds(between(last_stamp_, ticks));
    last_stamp_ = ticks;
    odd_in_a_row_ = 0;
    return {ticks, is_marked, follows_jump};
  }

 private:
  /// Less than two frames' time.
  [[nodiscard]] bool is_near(int step) const noexcept { return 2 * step >= usual_ && 5 * step <= 9 * usual_; }

  int wrap_;  // A power of two.
  int nominal_;
  int margin_;
  int usual_ = 0;
  int least_ = 0;
  int most_ = 0;
  int odd_in_a_row_ = 0;
  int last_stamp_ = 0;
  bool is_learnt_ = false;
};

}  // namespace powermeter
