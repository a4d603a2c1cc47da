#include "drivers/meters/pmd/decoder.hpp"

namespace powermeter::pmd {
namespace {

using Bytes = std::span<const std::uint8_t>;

constexpr double volts_per_count = 0.007568;
constexpr double amperes_per_count = 0.0488;
constexpr int zero_count = 2048;

std::uint16_t word_at(const std::uint8_t* bytes) {
  return static_cast<std::uint16_t>(bytes[0] | bytes[1] << 8U);
}

/// Whether they are the start of a frame, or begin with a whole one.
bool fits_pattern(Bytes bytes) {
  unsigned low_bits = 0;
  for (std::size_t at = 2; at < std::min(bytes.size(), frame_size); at += 2) low_bits |= bytes[at];
  return (low_bits & 0x0FU) == 0;
}

void convert(const std::uint8_t* frame, FrameRoom room, std::size_t row) {
  double* values = room.values + 3 * line_count * row;
  std::uint16_t* counts = room.counts + 3 * line_count * row;
  for (std::size_t line = 0; line < line_count; ++line) {
    // From two's complement to a count that rises over the whole range.
    const auto voltage = static_cast<std::uint16_t>(word_at(frame + 2 + 4 * line) >> 4U ^ zero_count);
    const auto current = static_cast<std::uint16_t>(word_at(frame + 4 + 4 * line) >> 4U ^ zero_count);
    const double volts = (voltage - zero_count) * volts_per_count;
    const double amperes = (current - zero_count) * amperes_per_count;
    *values++ = volts * amperes;
    *values++ = volts;
    *values++ = amperes;
    *counts++ = voltage == max_count ? voltage : current;
    *counts++ = voltage;
    *counts++ = current;
  }
}

}  // namespace

FrameDecoder::Verdict FrameDecoder::judge(Bytes bytes, InputEnd end, int& step) noexcept {
  if (!fits_pattern(bytes)) return Verdict::invalid;
  if (bytes.size() < frame_size) return Verdict::undecided;
  if (!steps_.is_learnt()) {
    if (bytes.size() < StampSteps::frames_to_learn * frame_size && end == InputEnd::more) return Verdict::undecided;
    steps_.learn(bytes, frame_size, [](Bytes frame) { return fits_pattern(frame) ? word_at(frame.data()) : -1; });
  }
  const Bytes next = bytes.subspan(frame_size);
  if (!fits_pattern(next)) return Verdict::invalid;
  // After a loss, a value can pass for the next clock by chance. Two in a row cannot.
  const bool has_two_clocks = next.size() >= frame_size + 2;
  const bool has_no_more = end != InputEnd::more && next.size() >= (end == InputEnd::closed ? 2 : frame_size);
  if (has_two_clocks || has_no_more) {
    step = steps_.between(word_at(bytes.data()), word_at(next.data()));
    if (has_two_clocks && steps_.holds(step)) step = steps_.between(word_at(next.data()), word_at(&next[frame_size]));
    return steps_.holds(step) ? Verdict::valid : Verdict::invalid;
  }
  const bool is_last = next.empty() && (end == InputEnd::quiet || end == InputEnd::closed);
  return is_last && is_in_step_ ? Verdict::valid : Verdict::undecided;
}

Decoded FrameDecoder::decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept {
  Decoded result;
  while (result.frames < room.frames && result.consumed() < bytes.size()) {
    const Bytes rest = bytes.subspan(result.consumed());
    int step = 0;
    const Verdict verdict = judge(rest, end, step);
    if (verdict != Verdict::valid && result.frames > 0) break;
    if (verdict == Verdict::undecided && end != InputEnd::closed) {
      if (end == InputEnd::stopped) result.ignored += rest.size();
      break;
    }
    // A stream may begin in the middle of a frame, but anything more is damage.
    const bool is_start = !seen_frame_ && skipped_at_start_ < frame_size;
    if (verdict != Verdict::valid) {
      if (step > 0) steps_.note_odd(step);
      is_in_step_ = false;
      ++(is_start ? result.ignored : result.discarded);
      skipped_at_start_ += is_start ? 1 : 0;
      continue;
    }
    if (is_in_step_ || is_start) {
      room.stamps[result.frames] = steps_.accept(word_at(rest.data()));
      convert(rest.data(), room, result.frames++);
      result.frame_bytes += frame_size;
    } else {
      result.discarded += frame_size;
    }
    seen_frame_ = is_in_step_ = true;
  }
  return result;
}

}  // namespace powermeter::pmd
