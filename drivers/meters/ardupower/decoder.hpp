#pragma once

#include "drivers/codec/sync_framing.hpp"

namespace powermeter::ardupower {

constexpr std::size_t max_lines = 16;

constexpr std::size_t frame_size(std::size_t lines) {
  return 3 * (lines / 2) + 2 * (lines % 2);
}

using Framing = SyncFraming<0x80>;

/// Ardupower v1 frames: 10-bit counts, with bit 7 set in the first byte only.
class FrameDecoder final : public Decoder {
 public:
  explicit FrameDecoder(std::size_t lines) noexcept;

  Decoded decode(std::span<const std::uint8_t> bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override;

 private:
  using DecodeRun = std::size_t (*)(std::span<const std::uint8_t>, FrameRoom);

  std::size_t lines_;
  DecodeRun decode_run_;
  Framing framing_;
};

}  // namespace powermeter::ardupower
