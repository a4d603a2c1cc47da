#include "drivers/meters/ardupower2/decoder.hpp"

#include <utility>

namespace powermeter::ardupower2 {

/// Returns whether no byte but the first is a sync byte.
bool FrameDecoder::unpack(const std::uint8_t* frame, std::uint16_t* counts) const noexcept {
  unsigned inner_bits = 0;
  for (std::size_t probe = 0; probe < probes_; ++probe, frame += 2) {
    inner_bits |= (probe == 0 ? 0U : frame[0]) | frame[1];
    counts[probes_ - 1 - probe] = static_cast<std::uint16_t>((frame[0] & 0x1FU) << 5U | (frame[1] & 0x1FU));
  }
  return !Framing::is_sync(static_cast<std::uint8_t>(inner_bits));
}

bool FrameDecoder::unpack_without_phantom(const std::uint8_t* frame, std::uint16_t* counts) const noexcept {
  std::array<std::uint8_t, 2 * max_probes> real{};
  const std::uint8_t* const phantom = frame + 2 * phantom_;
  std::copy(phantom + 2, frame + frame_size(), std::copy(frame, phantom, real.begin()));
  return unpack(real.data(), counts) && Framing::find_sync({frame, frame_size()}, 1) == frame_size();
}

Decoded FrameDecoder::decode(std::span<const std::uint8_t> bytes, InputEnd end, FrameRoom room) noexcept {
  const std::size_t size = frame_size();
  const auto unpack_any = [this, has_phantom = pairs_ > probes_](const std::uint8_t* frame, std::uint16_t* counts) {
    return has_phantom ? unpack_without_phantom(frame, counts) : unpack(frame, counts);
  };
  const auto decode_run = [&](Framing::Wire rest) {
    std::size_t frames = 0;
    for (; frames < room.frames && rest.size() > size; ++frames, rest = rest.subspan(size)) {
      if (!unpack_any(rest.data(), room.counts + frames * probes_) || !Framing::is_sync(rest[size])) break;
    }
    return frames;
  };
  const auto decode_last = [&](Framing::Wire frame) { unpack_any(frame.data(), room.counts); };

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
