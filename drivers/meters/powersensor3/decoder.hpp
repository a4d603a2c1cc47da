#pragma once

#include <array>

#include "drivers/stream/stamp_steps.hpp"

namespace powermeter::powersensor3 {

constexpr std::size_t max_pairs = 4;
constexpr std::size_t frame_size = 18;
constexpr int wrap_micros = 1024;
constexpr int usual_step_micros = 50;

/// Turns a converter's level into amperes or volts.
struct Sensor {
  double gain = 0;
  double bias = 0;
};

struct Pair {
  std::size_t index = 0;
  Sensor current;
  Sensor voltage;
};

/// A time word, then a word for each of eight sensors. It gives watts, volts and amperes for each pair.
///
/// A frame counts once the next time word follows it, one step later. After a longer step, the frame could be the head
/// of one and the tail of another.
class FrameDecoder final : public Decoder {
 public:
  explicit FrameDecoder(std::span<const Pair> pairs) noexcept;

  Decoded decode(std::span<const std::uint8_t> bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override;

 private:
  enum class Verdict { valid, invalid, undecided };

  /// `step` is set if the next time word decided.
  [[nodiscard]] Verdict judge(std::span<const std::uint8_t> bytes, InputEnd end, int& step) noexcept;
  void convert(const std::uint8_t* frame, FrameRoom room, std::size_t row) noexcept;

  std::array<Pair, max_pairs> pairs_{};
  std::size_t pair_count_;
  StampSteps steps_{wrap_micros, usual_step_micros, 4};
  bool seen_frame_ = false;
};

}  // namespace powermeter::powersensor3
