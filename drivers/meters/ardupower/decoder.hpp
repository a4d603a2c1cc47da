#pragma once

#include "drivers/core/decoder.hpp"

namespace powermeter::ardupower {

constexpr std::size_t max_lines = 16;

constexpr std::size_t frame_size(std::size_t lines) {
  return 3 * (lines / 2) + 2 * (lines % 2);
}

/// Ardupower v1 frames: 10-bit counts, with bit 7 set in the first byte only. There is no checksum, so a frame
/// counts only once the next sync byte stands exactly one frame size after its own.
class FrameDecoder final : public Decoder {
 public:
  explicit FrameDecoder(std::size_t lines) noexcept;

  Decoded decode(std::span<const std::uint8_t> bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override;

  /// The commonest distance between sync bytes, or 0 if none is the rule. It tells what a board is really sending.
  static std::size_t usual_frame_size(std::span<const std::uint8_t> bytes) noexcept;

 private:
  using DecodeRun = std::size_t (*)(std::span<const std::uint8_t>, FrameRoom);

  std::size_t lines_;
  DecodeRun decode_run_;
  bool seen_sync_ = false;
};

}  // namespace powermeter::ardupower
