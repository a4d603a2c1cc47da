#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>
#include <utility>

#include <powermeter/codec/sync_framing.hpp>

namespace powermeter::ardupower {

inline constexpr std::size_t max_lines = 16;

constexpr std::size_t frame_size(std::size_t lines) {
  return 3 * (lines / 2) + 2 * (lines % 2);
}

/// For these lines, which are the bits of `mask`.
constexpr std::array<std::uint8_t, 2> start_command(std::uint16_t mask) {
  return {static_cast<std::uint8_t>(mask >> 8U), static_cast<std::uint8_t>(mask)};
}

inline constexpr std::array<std::uint8_t, 2> stop_command = start_command(0);

using Framing = SyncFraming<0x80>;

/// Ardupower v1 frames: 10-bit counts, with bit 7 set in the first byte only.
class FrameDecoder final : public Decoder {
 public:
  constexpr explicit FrameDecoder(std::size_t lines) noexcept : lines_(lines), framing_(frame_size(lines)) {}

  /// The same, several times as fast on a large processor, for some kilobytes more of code.
  static FrameDecoder unrolled(std::size_t lines) noexcept;

  Decoded decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override { framing_.reset(); }

 private:
  std::size_t lines_;
  std::size_t (*unrolled_run_)(Bytes, FrameRoom) = nullptr;
  Framing framing_;
};

namespace detail {

inline std::uint16_t join(unsigned low_seven, unsigned high_three) {
  return static_cast<std::uint16_t>((low_seven & 0x7FU) | ((high_three & 0x07U) << 7U));
}

/// Four lines at once, from six bytes: each pair's three bytes go to a half of one word. Returns those bytes.
[[gnu::always_inline]] inline std::uint64_t unpack_four(const std::uint8_t* bytes, std::uint16_t* counts) {
  std::uint32_t first = 0;
  std::uint32_t second = 0;
  __builtin_memcpy(&first, bytes, sizeof first);
  __builtin_memcpy(&second, bytes + 2, sizeof second);
  const std::uint64_t pairs = first | std::uint64_t{second >> 8U} << 32U;
  constexpr std::uint64_t both = 0x100000001;
  const std::uint64_t four = (pairs & 0x7F * both) | (pairs >> 12U & 0x380 * both) | (pairs << 8U & 0x7F0000 * both) |
                             (pairs << 7U & 0x3800000 * both);
  __builtin_memcpy(counts, &four, sizeof four);
  return pairs;
}

/// Returns whether no byte but the first is a sync byte.
template <bool IsWide>
[[gnu::always_inline]] inline bool unpack(const std::uint8_t* frame, std::size_t lines, std::uint16_t* counts) {
  std::conditional_t<IsWide, std::uint64_t, unsigned> inner_bits = 0;
  std::size_t line = 0;
  if constexpr (IsWide && std::endian::native == std::endian::little) {
    for (; line + 4 <= lines; line += 4, frame += 6)
      inner_bits |= unpack_four(frame, counts + line) >> (line == 0 ? 8U : 0U);
  }
  for (; line < lines; line += 2, frame += 3) {
    const bool is_pair = line + 1 < lines;
    inner_bits |= (line == 0 ? 0U : frame[0]) | frame[1] | (is_pair ? frame[2] : 0U);
    counts[line] = join(frame[0], is_pair ? frame[2] >> 3U : frame[1]);
    if (is_pair) counts[line + 1] = join(frame[1], frame[2]);
  }
  return (inner_bits & 0x8080808080808080) == 0;
}

/// Decodes from a sync byte up to the first frame that the next sync byte does not confirm.
template <bool IsWide>
[[gnu::always_inline]] inline std::size_t decode_run(Bytes bytes, FrameRoom room, std::size_t lines) {
  const std::size_t size = frame_size(lines);
  std::size_t done = 0;
  for (; done < room.frames && bytes.size() > size; ++done, bytes = bytes.subspan(size)) {
    if (!unpack<IsWide>(bytes.data(), lines, room.counts + done * lines) || !Framing::is_sync(bytes[size])) break;
  }
  return done;
}

/// One copy for each number of lines lets the compiler unroll the frame.
template <std::size_t... Index>
constexpr auto unrolled_runs(std::index_sequence<Index...> /*unused*/) {
  return std::array{+[](Bytes bytes, FrameRoom room) { return decode_run<true>(bytes, room, Index + 1); }...};
}

}  // namespace detail

inline FrameDecoder FrameDecoder::unrolled(std::size_t lines) noexcept {
  FrameDecoder decoder(lines);
  decoder.unrolled_run_ = detail::unrolled_runs(std::make_index_sequence<max_lines>())[lines - 1];
  return decoder;
}

[[gnu::flatten]] inline Decoded FrameDecoder::decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept {
  return framing_.decode(
      bytes, end,
      [&](Bytes rest) {
        return unrolled_run_ != nullptr ? unrolled_run_(rest, room) : detail::decode_run<false>(rest, room, lines_);
      },
      [&](Bytes frame) { detail::unpack<false>(frame.data(), lines_, room.counts); });
}

}  // namespace powermeter::ardupower
