#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include <powermeter/codec/calibration.hpp>
#include <powermeter/codec/sync_framing.hpp>

namespace powermeter::ardupower2 {

inline constexpr std::size_t max_probes = 15;

/// Only six bits of each byte travel.
inline constexpr unsigned data_mask = 0x3F;

inline constexpr std::string_view stop_command = "0";
inline constexpr std::string_view start_command = "1";
/// It answers with the number of its probes, and three bytes for each: the type, the supply and the line.
inline constexpr std::string_view report_command = "2";

/// Of a probe for 20 or 40 A. The sensor's 2.5 V at no load is count 512, and its output falls by 2 V over its range.
constexpr Calibration calibration_of(int range_amperes, double volts) {
  const double counts_per_ampere = -2.0 / range_amperes * 1024 / 5;
  return {volts, counts_per_ampere, 512 / counts_per_ampere};
}

using Framing = SyncFraming<0x20>;

/// Two bytes a probe, each with five bits of its count. Probes come in falling line order, and are given back rising.
class FrameDecoder final : public Decoder {
 public:
  /// `phantom` is the place in a frame of one more pair of bytes, which belongs to no probe.
  explicit FrameDecoder(std::size_t probes, std::optional<std::size_t> phantom = {}) noexcept
      : probes_(probes), pairs_(probes + (phantom ? 1 : 0)), phantom_(phantom.value_or(pairs_)), framing_(2 * pairs_) {}

  [[nodiscard]] std::size_t frame_size() const noexcept { return 2 * pairs_; }

  Decoded decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept override;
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

/// Returns whether no byte but the first is a sync byte.
inline bool FrameDecoder::unpack(const std::uint8_t* frame, std::uint16_t* counts) const noexcept {
  unsigned inner_bits = 0;
  for (std::size_t probe = 0; probe < probes_; ++probe, frame += 2) {
    inner_bits |= (probe == 0 ? 0U : frame[0]) | frame[1];
    counts[probes_ - 1 - probe] = static_cast<std::uint16_t>((frame[0] & 0x1FU) << 5U | (frame[1] & 0x1FU));
  }
  return !Framing::is_sync(static_cast<std::uint8_t>(inner_bits));
}

inline bool FrameDecoder::unpack_without_phantom(const std::uint8_t* frame, std::uint16_t* counts) const noexcept {
  std::array<std::uint8_t, 2 * max_probes> real{};
  const std::uint8_t* const phantom = frame + 2 * phantom_;
  std::copy(phantom + 2, frame + frame_size(), std::copy(frame, phantom, real.begin()));
  return unpack(real.data(), counts) && Framing::find_sync({frame, frame_size()}, 1) == frame_size();
}

inline Decoded FrameDecoder::decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept {
  const std::size_t size = frame_size();
  const auto unpack_any = [this, has_phantom = pairs_ > probes_](const std::uint8_t* frame, std::uint16_t* counts) {
    return has_phantom ? unpack_without_phantom(frame, counts) : unpack(frame, counts);
  };
  const auto decode_run = [&](Bytes rest) {
    std::size_t frames = 0;
    for (; frames < room.frames && rest.size() > size; ++frames, rest = rest.subspan(size)) {
      if (!unpack_any(rest.data(), room.counts + frames * probes_) || !Framing::is_sync(rest[size])) break;
    }
    return frames;
  };
  const auto decode_last = [&](Bytes frame) { unpack_any(frame.data(), room.counts); };

  // A recording of a whole session ends in the reply to the stop command, where the next sync byte would be.
  const bool may_end_in_reply =
      bytes.size() > size && (bytes.back() & data_mask) == 0 && Framing::is_sync(bytes[bytes.size() - 1 - size]);
  if (std::exchange(is_at_reply_, false) && bytes.size() == 1) return {.ignored = 1};
  if (!may_end_in_reply) return framing_.decode(bytes, end, decode_run, decode_last);
  const bool is_closed = end == InputEnd::closed;
  const Decoded step =
      framing_.decode(bytes.first(bytes.size() - 1), is_closed ? end : InputEnd::more, decode_run, decode_last);
  is_at_reply_ = is_closed && step.frames > 0 && step.consumed() + 1 == bytes.size();
  return step;
}

}  // namespace powermeter::ardupower2
