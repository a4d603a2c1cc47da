#include "drivers/meters/powersensor3/decoder.hpp"

#include <algorithm>

namespace powermeter::powersensor3 {
namespace {

using Bytes = std::span<const std::uint8_t>;

constexpr std::uint16_t full_scale = 1023;
constexpr unsigned marker_bit = 0x40;
constexpr std::array<std::uint8_t, 4> stop_sign{0xFF, 0x3F, 0xFF, 0x3F};

// A word is 1iiihhhh 0mllllll: sensor id, high bits, marker, low bits. Time has id 7 and the marker bit, which
// otherwise only sensor 0 may have.
constexpr std::array<std::uint8_t, frame_size> fixed_bits{0xF0, 0xC0, 0xF0, 0x80, 0xF0, 0xC0, 0xF0, 0xC0, 0xF0,
                                                          0xC0, 0xF0, 0xC0, 0xF0, 0xC0, 0xF0, 0xC0, 0xF0, 0xC0};
constexpr std::array<std::uint8_t, frame_size> pattern{0xF0, 0x40, 0x80, 0,    0x90, 0,    0xA0, 0,    0xB0,
                                                       0,    0xC0, 0,    0xD0, 0,    0xE0, 0,    0xF0, 0};

/// Whether they are the start of a frame, or a whole one.
bool fits_pattern(Bytes bytes) {
  unsigned wrong = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) wrong |= (bytes[at] & fixed_bits[at]) ^ pattern[at];
  return wrong == 0;
}

Bytes at_most(Bytes bytes, std::size_t size) {
  return bytes.first(std::min(bytes.size(), size));
}

bool begins_stop_sign(Bytes bytes) {
  bytes = at_most(bytes, stop_sign.size());
  return std::equal(bytes.begin(), bytes.end(), stop_sign.begin());
}

std::uint16_t level_of(const std::uint8_t* word) {
  return static_cast<std::uint16_t>((word[0] & 0x0FU) << 6U | (word[1] & 0x3FU));
}

}  // namespace

FrameDecoder::FrameDecoder(std::span<const Pair> pairs) noexcept : pair_count_(pairs.size()) {
  std::copy(pairs.begin(), pairs.end(), pairs_.begin());
}

void FrameDecoder::reset() noexcept {
  steps_.reset();
  seen_frame_ = false;
}

FrameDecoder::Verdict FrameDecoder::judge(Bytes bytes, InputEnd end, int& step) noexcept {
  if (bytes.size() < frame_size) return fits_pattern(bytes) ? Verdict::undecided : Verdict::invalid;
  if (!fits_pattern(bytes.first(frame_size))) return Verdict::invalid;
  if (!steps_.is_learnt()) {
    if (bytes.size() < StampSteps::frames_to_learn * frame_size && end == InputEnd::more) return Verdict::undecided;
    steps_.learn(bytes, frame_size, [](Bytes frame) { return fits_pattern(frame) ? level_of(frame.data()) : -1; });
  }
  const Bytes next = at_most(bytes.subspan(frame_size), 2);
  if (next.size() == 2 && fits_pattern(next)) {
    step = steps_.between(level_of(bytes.data()), level_of(next.data()));
    return steps_.holds(step) ? Verdict::valid : Verdict::invalid;
  }
  const Bytes sign = at_most(bytes.subspan(frame_size), stop_sign.size());
  if (sign.size() == stop_sign.size() && begins_stop_sign(sign)) return Verdict::valid;
  if (!fits_pattern(next) && !begins_stop_sign(sign)) return Verdict::invalid;
  return next.empty() && (end == InputEnd::quiet || end == InputEnd::closed) ? Verdict::valid : Verdict::undecided;
}

void FrameDecoder::convert(const std::uint8_t* frame, FrameRoom room, std::size_t row) noexcept {
  room.stamps[row] = steps_.accept(level_of(frame), (frame[3] & marker_bit) != 0);
  double* values = room.values + 3 * pair_count_ * row;
  std::uint16_t* counts = room.counts + 3 * pair_count_ * row;
  for (const Pair& pair : std::span(pairs_).first(pair_count_)) {
    const std::uint16_t current = level_of(frame + 2 + 4 * pair.index);
    const std::uint16_t voltage = level_of(frame + 4 + 4 * pair.index);
    const double amperes = current * pair.current.gain + pair.current.bias;
    const double volts = voltage * pair.voltage.gain + pair.voltage.bias;
    *values++ = amperes * volts;
    *values++ = volts;
    *values++ = amperes;
    // A supply that is switched off is not clipped.
    *counts++ = voltage == full_scale ? full_scale : current;
    *counts++ = std::max<std::uint16_t>(voltage, 1);
    *counts++ = current;
  }
}

Decoded FrameDecoder::decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept {
  Decoded result;
  while (result.frames < room.frames && result.consumed() < bytes.size()) {
    const Bytes rest = bytes.subspan(result.consumed());
    const bool is_stop_sign = begins_stop_sign(rest) && rest.size() >= 2;
    int step = 0;
    const Verdict verdict = is_stop_sign ? Verdict::undecided : judge(rest, end, step);
    if (verdict != Verdict::valid && result.frames > 0) break;
    if (step > 0 && verdict == Verdict::invalid) steps_.note_odd(step);
    seen_frame_ = seen_frame_ || (rest.size() >= frame_size && fits_pattern(rest.first(frame_size)));
    if (verdict == Verdict::valid) {
      convert(rest.data(), room, result.frames++);
      result.frame_bytes += frame_size;
    } else if (is_stop_sign && rest.size() >= stop_sign.size()) {
      result.ignored += stop_sign.size();
    } else if (verdict == Verdict::undecided && end <= InputEnd::quiet) {
      break;
    } else if (verdict == Verdict::undecided && end == InputEnd::stopped) {
      result.ignored += rest.size();
    } else {
      ++(seen_frame_ ? result.discarded : result.ignored);
    }
  }
  return result;
}

}  // namespace powermeter::powersensor3
