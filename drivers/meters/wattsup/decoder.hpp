#pragma once

#include "drivers/codec/decoder.hpp"

namespace powermeter::wattsup {

/// Packets of text, such as "#d,-,18,1234,2301,...;". Those of data give watts and volts.
class FrameDecoder final : public Decoder {
 public:
  Decoded decode(std::span<const std::uint8_t> bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override { seen_frame_ = false; }

 private:
  bool seen_frame_ = false;
};

}  // namespace powermeter::wattsup
