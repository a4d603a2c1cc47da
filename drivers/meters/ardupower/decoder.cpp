#include "drivers/meters/ardupower/decoder.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

namespace powermeter::ardupower {
namespace {

using Bytes = std::span<const std::uint8_t>;

std::uint16_t join(unsigned low_seven, unsigned high_three) {
  return static_cast<std::uint16_t>((low_seven & 0x7FU) | ((high_three & 0x07U) << 7U));
}

/// Four lines at once, from six bytes: each pair's three bytes go to a half of one word. Returns those bytes.
[[gnu::always_inline]] inline std::uint64_t unpack_four(const std::uint8_t* bytes, std::uint16_t* counts) {
  std::uint32_t first = 0;
  std::uint32_t second = 0;
  std::memcpy(&first, bytes, sizeof first);
  std::memcpy(&second, bytes + 2, sizeof second);
  const std::uint64_t pairs = first | std::uint64_t{second >> 8U} << 32U;
  constexpr std::uint64_t both = 0x100000001;
  const std::uint64_t four = (pairs & 0x7F * both) | (pairs >> 12U & 0x380 * both) | (pairs << 8U & 0x7F0000 * both) |
                             (pairs << 7U & 0x3800000 * both);
  std::memcpy(counts, &four, sizeof four);
  return pairs;
}

/// Returns whether no byte but the first is a sync byte.
[[gnu::always_inline]] inline bool unpack(const std::uint8_t* frame, std::size_t lines, std::uint16_t* counts) {
  std::uint64_t inner_bits = 0;
  std::size_t line = 0;
  for (; std::endian::native == std::endian::little && line + 4 <= lines; line += 4, frame += 6) {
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
template <std::size_t Lines>
std::size_t decode_run(Bytes bytes, FrameRoom room) {
  constexpr std::size_t size = frame_size(Lines);
  const std::size_t most = std::min(room.frames, (bytes.size() - 1) / size);
  const std::uint8_t* frame = bytes.data();
  for (std::size_t done = 0; done < most; ++done, frame += size) {
    if (!unpack(frame, Lines, room.counts + done * Lines) || !Framing::is_sync(frame[size])) return done;
  }
  return most;
}

// One copy for each number of lines lets the compiler unroll the frame.
template <std::size_t... Index>
constexpr auto make_run_table(std::index_sequence<Index...> /*unused*/) {
  return std::array{&decode_run<Index + 1>...};
}
constexpr auto run_table = make_run_table(std::make_index_sequence<max_lines>());

}  // namespace

FrameDecoder::FrameDecoder(std::size_t lines) noexcept
    : lines_(lines), decode_run_(run_table[lines - 1]), framing_(frame_size(lines)) {}

void FrameDecoder::reset() noexcept {
  framing_.reset();
}

Decoded FrameDecoder::decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept {
  return framing_.decode(
      bytes, end, [&](Bytes rest) { return decode_run_(rest, room); },
      [&](Bytes frame) { unpack(frame.data(), lines_, room.counts); });
}

}  // namespace powermeter::ardupower
