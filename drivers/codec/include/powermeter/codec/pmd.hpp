#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include <powermeter/codec/stamp_steps.hpp>

namespace powermeter::pmd {

inline constexpr std::size_t line_count = 4;
inline constexpr std::size_t frame_size = 18;
inline constexpr int wrap_ticks = 65536;
inline constexpr double tick_seconds = 1 / 2.9345e6;
/// The mean step at 921600 baud, where the line all but sets the pace.
inline constexpr int usual_step_ticks = 613;
inline constexpr int max_count = 4095;

// These are the only bytes that should ever be sent. Others write settings, or reboot.
inline constexpr std::string_view greet_command{"\x00", 1};
inline constexpr std::string_view start_command{"\x07\x01\x02\xFF", 4};
inline constexpr std::string_view stop_command{"\x07\x00\x02\xFF", 4};

/// With no parity, eight data bits and one stop bit.
constexpr std::array<std::uint8_t, 17> baud_command(std::uint32_t baud) {
  std::array<std::uint8_t, 17> command{8, 0, 0, 0, 0, 2};
  for (std::size_t byte = 0; byte < 4; ++byte) command[1 + byte] = static_cast<std::uint8_t>(baud >> (8 * byte));
  return command;
}

/// Nine little-endian words: a clock, then the voltage and current of each line. It gives watts, volts and amperes.
///
/// There is no sync byte. The low four bits of every value are zero, which bytes out of step can be too, so a frame
/// counts only if the clocks of the one before and the two after are in step with its own.
class FrameDecoder final : public Decoder {
 public:
  Decoded decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override { *this = {}; }

 private:
  enum class Verdict { valid, invalid, undecided };

  /// `step` is set if the next frame's clock decided.
  [[nodiscard]] Verdict judge(Bytes bytes, InputEnd end, int& step) noexcept;

  // Its firmware pauses for up to two thirds of a step, too rarely for the first steps to show.
  StampSteps steps_{wrap_ticks, usual_step_ticks, wrap_ticks};
  std::size_t skipped_at_start_ = 0;
  bool seen_frame_ = false;
  bool is_in_step_ = false;
};

namespace detail {

inline constexpr double volts_per_count = 0.007568;
inline constexpr double amperes_per_count = 0.0488;
inline constexpr int zero_count = 2048;

inline std::uint16_t word_at(const std::uint8_t* bytes) {
  return static_cast<std::uint16_t>(bytes[0] | bytes[1] << 8U);
}

/// Whether they are the start of a frame, or begin with a whole one.
inline bool fits_pattern(Bytes bytes) {
  unsigned low_bits = 0;
  for (std::size_t at = 2; at < std::min(bytes.size(), frame_size); at += 2) low_bits |= bytes[at];
  return (low_bits & 0x0FU) == 0;
}

inline void convert(const std::uint8_t* frame, FrameRoom room, std::size_t row) {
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

}  // namespace detail

inline FrameDecoder::Verdict FrameDecoder::judge(Bytes bytes, InputEnd end, int& step) noexcept {
  if (!detail::fits_pattern(bytes)) return Verdict::invalid;
  if (bytes.size() < frame_size) return Verdict::undecided;
  if (!steps_.is_learnt()) {
    if (bytes.size() < StampSteps::frames_to_learn * frame_size && end == InputEnd::more) return Verdict::undecided;
    steps_.learn(bytes, frame_size,
                 [](Bytes frame) { return detail::fits_pattern(frame) ? detail::word_at(frame.data()) : -1; });
  }
  const Bytes next = bytes.subspan(frame_size);
  if (!detail::fits_pattern(next)) return Verdict::invalid;
  // After a loss, a value can pass for the next clock by chance. Two in a row cannot.
  const bool has_two_clocks = next.size() >= frame_size + 2;
  const bool has_no_more = end != InputEnd::more && next.size() >= (end == InputEnd::closed ? 2 : frame_size);
  if (has_two_clocks || has_no_more) {
    step = steps_.between(detail::word_at(bytes.data()), detail::word_at(next.data()));
    if (has_two_clocks && steps_.holds(step))
      step = steps_.between(detail::word_at(next.data()), detail::word_at(&next[frame_size]));
    return steps_.holds(step) ? Verdict::valid : Verdict::invalid;
  }
  const bool is_last = next.empty() && (end == InputEnd::quiet || end == InputEnd::closed);
  return is_last && is_in_step_ ? Verdict::valid : Verdict::undecided;
}

inline Decoded FrameDecoder::decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept {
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
      room.stamps[result.frames] = steps_.accept(detail::word_at(rest.data()));
      detail::convert(rest.data(), room, result.frames++);
      result.frame_bytes += frame_size;
    } else {
      result.discarded += frame_size;
    }
    seen_frame_ = is_in_step_ = true;
  }
  return result;
}

}  // namespace powermeter::pmd
