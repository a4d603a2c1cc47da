#pragma once

#include "drivers/stream/stamp_steps.hpp"

namespace powermeter::pmd {

constexpr std::size_t line_count = 4;
constexpr std::size_t frame_size = 18;
constexpr int wrap_ticks = 65536;
constexpr double tick_seconds = 1 / 2.9345e6;
/// The mean step at 921600 baud, where the line all but sets the pace.
constexpr int usual_step_ticks = 613;
constexpr int max_count = 4095;

/// Nine little-endian words: a clock, then the voltage and current of each line. It gives watts, volts and amperes.
///
/// There is no sync byte. The low four bits of every value are zero, which bytes out of step can be too, so a frame
/// counts only if the clocks of the one before and the two after are in step with its own.
class FrameDecoder final : public Decoder {
 public:
  Decoded decode(std::span<const std::uint8_t> bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override { *this = {}; }

 private:
  enum class Verdict { valid, invalid, undecided };

  /// `step` is set if the next frame's clock decided.
  [[nodiscard]] Verdict judge(std::span<const std::uint8_t> bytes, InputEnd end, int& step) noexcept;

  // Its firmware pauses for up to two thirds of a step, too rarely for the first steps to show.
  StampSteps steps_{wrap_ticks, usual_step_ticks, wrap_ticks};
  std::size_t skipped_at_start_ = 0;
  bool seen_frame_ = false;
  bool is_in_step_ = false;
};

}  // namespace powermeter::pmd
