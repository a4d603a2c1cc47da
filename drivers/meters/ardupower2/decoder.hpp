#pragma once

#include <optional>

#include "drivers/codec/sync_framing.hpp"

namespace powermeter::ardupower2 {

constexpr std::size_t max_probes = 15;

/// Only six bits of each byte travel.
constexpr unsigned data_mask = 0x3F;

using Framing = SyncFraming<0x20>;

/// Two bytes a probe, each with five bits of its count. Probes come in falling line order, and are given back rising.
class FrameDecoder final : public Decoder {
 public:
  /// `phantom` is the place in a frame of one more pair of bytes, which belongs to no probe.
  explicit FrameDecoder(std::size_t probes, std::optional<std::size_t> phantom = {}) noexcept
      : probes_(probes), pairs_(probes + (phantom ? 1 : 0)), phantom_(phantom.value_or(pairs_)), framing_(2 * pairs_) {}

  [[nodiscard]] std::size_t frame_size() const noexcept { return 2 * pairs_; }

  Decoded decode(std::span<const std::uint8_t> bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override { framing_.reset(); }

 private:
  bool unpack(const std::uint8_t* frame, std::uint16_t* counts) const noexcept;
  bool unpack_without_phantom(const std::uint8_t* frame, std::uint16_t* counts) const noexcept;

  std::size_t probes_;
  std::size_t pairs_;
  std::size_t phantom_;
  Framing framing_;
  bool is_at_reply_ = false;
};

}  // namespace powermeter::ardupower2
