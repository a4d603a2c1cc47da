#pragma once

#include "drivers/codec/decoder.hpp"

namespace powermeter::lmg {

constexpr std::size_t max_values = 64;

/// In its usual form: "#5", five digits of length, the floats, LF.
constexpr std::size_t frame_size(std::size_t values) {
  return 7 + 4 * values + 1;
}

/// Packed replies: one or more blocks of little-endian floats, then LF or CR LF. A payload may hold any byte, so
/// a frame is found where headers, lengths and terminator agree, and nothing around it suggests a coincidence.
class FrameDecoder final : public Decoder {
 public:
  explicit FrameDecoder(std::size_t values) noexcept;

  Decoded decode(std::span<const std::uint8_t> bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override;

 private:
  enum class Verdict { valid, invalid, undecided };
  struct Reply;

  Verdict parse(std::span<const std::uint8_t> bytes, Reply& reply) const;
  [[nodiscard]] Verdict confirm(std::span<const std::uint8_t> bytes, const Reply& reply, InputEnd end) const;

  std::size_t values_;
  std::size_t terminator_size_ = 0;  // Of the last valid frame.
  bool seen_header_ = false;
  bool follows_line_end_ = true;
};

}  // namespace powermeter::lmg
