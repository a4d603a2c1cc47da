#include "drivers/meters/powersensor3/decoder.hpp"

#include <algorithm>
#include <cstdlib>

namespace powermeter::powersensor3 {
namespace {

using Bytes = std::span<const std::uint8_t>;

constexpr std::uint16_t full_scale = 1023;
constexpr int steps_to_learn = 32;
constexpr int margin_micros = 4;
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

bool StepBand::holds(int step) const noexcept {
  return seen_ < steps_to_learn ? is_near(step) : step >= least_ - margin_micros && step <= most_ + margin_micros;
}

void StepBand::learn(int step) noexcept {
  if (is_near(step)) {
    // A step outside the band may be jitter that the first ones did not show. If so, it will come again.
    const int reach = seen_ < steps_to_learn ? wrap_micros : holds(step) ? 0 : 2;
    least_ = std::min(least_, std::max(step, least_ - reach));
    most_ = std::max(most_, std::min(step, most_ + reach));
    seen_ = std::min(seen_ + 1, steps_to_learn);
    odd_in_a_row_ = 0;
    return;
  }
  // A firmware with another pace shows it by keeping to it.
  odd_in_a_row_ = 8 * std::abs(step - odd_) <= step ? odd_in_a_row_ + 1 : 1;
  odd_ = step;
  if (odd_in_a_row_ < 16 || step > wrap_micros / 2) return;
  *this = {};
  usual_ = step;
}

FrameDecoder::FrameDecoder(std::span<const Pair> pairs) noexcept : pair_count_(pairs.size()) {
  std::copy(pairs.begin(), pairs.end(), pairs_.begin());
}

void FrameDecoder::reset() noexcept {
  band_ = {};
  seen_frame_ = false;
}

FrameDecoder::Verdict FrameDecoder::judge(Bytes bytes, InputEnd end, int& step) const noexcept {
  if (bytes.size() < frame_size) return fits_pattern(bytes) ? Verdict::undecided : Verdict::invalid;
  if (!fits_pattern(bytes.first(frame_size))) return Verdict::invalid;
  const Bytes next = at_most(bytes.subspan(frame_size), 2);
  if (next.size() == 2 && fits_pattern(next)) {
    step = (level_of(next.data()) - level_of(bytes.data()) + wrap_micros - 1) % wrap_micros + 1;
    return band_.holds(step) ? Verdict::valid : Verdict::invalid;
  }
  const Bytes sign = at_most(bytes.subspan(frame_size), stop_sign.size());
  if (sign.size() == stop_sign.size() && begins_stop_sign(sign)) return Verdict::valid;
  if (!fits_pattern(next) && !begins_stop_sign(sign)) return Verdict::invalid;
  return next.empty() && (end == InputEnd::quiet || end == InputEnd::closed) ? Verdict::valid : Verdict::undecided;
}

void FrameDecoder::convert(const std::uint8_t* frame, FrameRoom room, std::size_t row) const noexcept {
  room.stamps[row] = {level_of(frame), (frame[3] & marker_bit) != 0};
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
    if (step > 0) band_.learn(step);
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
