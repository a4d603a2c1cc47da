#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include <powermeter/codec/stamp_steps.hpp>

namespace powermeter::powersensor3 {

inline constexpr std::size_t max_pairs = 4;
inline constexpr std::size_t frame_size = 18;
inline constexpr int wrap_micros = 1024;
inline constexpr int usual_step_micros = 50;

// These are the only bytes that should ever be sent. Others write the flash, or reboot.
inline constexpr std::string_view start_command = "S";
inline constexpr std::string_view stop_command = "T";
inline constexpr std::string_view marker_command = "M";
/// It answers with a record for each sensor, and waits for a `stop_command` after each.
inline constexpr std::string_view read_command = "R";

inline constexpr std::size_t record_size = 41;

/// Turns a converter's level into amperes or volts.
struct Sensor {
  double gain = 0;
  double bias = 0;

  /// From its record. Nothing if it is not in use, or if its calibration makes no sense.
  static std::optional<Sensor> of_record(Bytes record) noexcept {
    const double reference_volts = little_endian_float(&record[32]);
    const double sensitivity = little_endian_float(&record[36]);
    const double size = sensitivity < 0 ? -sensitivity : sensitivity;
    // Flash that was never written holds NaN.
    const bool is_valid = reference_volts > -100 && reference_volts < 100 && size > 1e-5 && size < 1e5;
    if (record[40] == 0 || !is_valid) return std::nullopt;
    return Sensor{3.3 / 1023 / sensitivity, -reference_volts / sensitivity};
  }
};

/// Of the sensors 2 * `index` and the next.
struct Pair {
  std::size_t index = 0;
  Sensor current;
  Sensor voltage;
};

/// A time word, then a word for each of eight sensors. It gives watts, volts and amperes for each pair.
///
/// A frame counts once the next time word follows it, one step later. After a longer step, the frame could be the head
/// of one and the tail of another.
class FrameDecoder final : public Decoder {
 public:
  explicit FrameDecoder(std::span<const Pair> pairs) noexcept;

  Decoded decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override;

 private:
  enum class Verdict { valid, invalid, undecided };

  /// `step` is set if the next time word decided.
  [[nodiscard]] Verdict judge(Bytes bytes, InputEnd end, int& step) noexcept;
  void convert(const std::uint8_t* frame, FrameRoom room, std::size_t row) noexcept;
  /// The quick way through frames that are beyond doubt. Returns how many those were.
  std::size_t convert_steady(Bytes bytes, FrameRoom room, std::size_t first_row) noexcept;

  std::array<Pair, max_pairs> pairs_{};
  std::size_t pair_count_;
  StampSteps steps_{wrap_micros, usual_step_micros, 4};
  bool seen_frame_ = false;
};

namespace detail {

inline constexpr std::uint16_t full_scale = 1023;
inline constexpr unsigned marker_bit = 0x40;
inline constexpr std::array<std::uint8_t, 4> stop_sign{0xFF, 0x3F, 0xFF, 0x3F};

// A word is 1iiihhhh 0mllllll: sensor id, high bits, marker, low bits. Time has id 7 and the marker bit, which
// otherwise only sensor 0 may have.
inline constexpr std::array<std::uint8_t, frame_size> fixed_bits{0xF0, 0xC0, 0xF0, 0x80, 0xF0, 0xC0, 0xF0, 0xC0, 0xF0,
                                                                 0xC0, 0xF0, 0xC0, 0xF0, 0xC0, 0xF0, 0xC0, 0xF0, 0xC0};
inline constexpr std::array<std::uint8_t, frame_size> pattern{0xF0, 0x40, 0x80, 0,    0x90, 0,    0xA0, 0,    0xB0,
                                                              0,    0xC0, 0,    0xD0, 0,    0xE0, 0,    0xF0, 0};

/// Whether they are the start of a frame, or a whole one.
inline bool fits_pattern(Bytes bytes) {
  unsigned wrong = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) wrong |= (bytes[at] & fixed_bits[at]) ^ pattern[at];
  return wrong == 0;
}

/// The same for a whole frame and the next one's time word, a word at a time.
inline bool fits_pattern_twice(const std::uint8_t* frame) {
  const auto word = [](const std::uint8_t* bytes) {
    std::uint64_t bits = 0;
    __builtin_memcpy(&bits, bytes, sizeof bits);
    return bits;
  };
  const auto wrong = [&](std::size_t at) { return (word(frame + at) & word(&fixed_bits[at])) ^ word(&pattern[at]); };
  return (wrong(0) | wrong(8) | wrong(10)) == 0 && fits_pattern({frame + frame_size, 2});
}

inline Bytes at_most(Bytes bytes, std::size_t size) {
  return bytes.first(std::min(bytes.size(), size));
}

inline bool begins_stop_sign(Bytes bytes) {
  bytes = at_most(bytes, stop_sign.size());
  return std::equal(bytes.begin(), bytes.end(), stop_sign.begin());
}

inline std::uint16_t level_of(const std::uint8_t* word) {
  return static_cast<std::uint16_t>((word[0] & 0x0FU) << 6U | (word[1] & 0x3FU));
}

}  // namespace detail

inline FrameDecoder::FrameDecoder(std::span<const Pair> pairs) noexcept : pair_count_(pairs.size()) {
  std::copy(pairs.begin(), pairs.end(), pairs_.begin());
}

inline void FrameDecoder::reset() noexcept {
  steps_.reset();
  seen_frame_ = false;
}

inline FrameDecoder::Verdict FrameDecoder::judge(Bytes bytes, InputEnd end, int& step) noexcept {
  if (bytes.size() < frame_size) return detail::fits_pattern(bytes) ? Verdict::undecided : Verdict::invalid;
  if (!detail::fits_pattern(bytes.first(frame_size))) return Verdict::invalid;
  if (!steps_.is_learnt()) {
    if (bytes.size() < StampSteps::frames_to_learn * frame_size && end == InputEnd::more) return Verdict::undecided;
    steps_.learn(bytes, frame_size,
                 [](Bytes frame) { return detail::fits_pattern(frame) ? detail::level_of(frame.data()) : -1; });
  }
  const Bytes next = detail::at_most(bytes.subspan(frame_size), 2);
  if (next.size() == 2 && detail::fits_pattern(next)) {
    step = steps_.between(detail::level_of(bytes.data()), detail::level_of(next.data()));
    return steps_.holds(step) ? Verdict::valid : Verdict::invalid;
  }
  const Bytes sign = detail::at_most(bytes.subspan(frame_size), detail::stop_sign.size());
  if (sign.size() == detail::stop_sign.size() && detail::begins_stop_sign(sign)) return Verdict::valid;
  if (!detail::fits_pattern(next) && !detail::begins_stop_sign(sign)) return Verdict::invalid;
  return next.empty() && (end == InputEnd::quiet || end == InputEnd::closed) ? Verdict::valid : Verdict::undecided;
}

[[gnu::always_inline]] inline void FrameDecoder::convert(const std::uint8_t* frame, FrameRoom room,
                                                         std::size_t row) noexcept {
  room.stamps[row] = steps_.accept(detail::level_of(frame), (frame[3] & detail::marker_bit) != 0);
  double* values = room.values + 3 * pair_count_ * row;
  std::uint16_t* counts = room.counts + 3 * pair_count_ * row;
  for (const Pair& pair : std::span(pairs_).first(pair_count_)) {
    const std::uint16_t current = detail::level_of(frame + 2 + 4 * pair.index);
    const std::uint16_t voltage = detail::level_of(frame + 4 + 4 * pair.index);
    const double amperes = current * pair.current.gain + pair.current.bias;
    const double volts = voltage * pair.voltage.gain + pair.voltage.bias;
    *values++ = amperes * volts;
    *values++ = volts;
    *values++ = amperes;
    // A supply that is switched off is not clipped.
    *counts++ = voltage == detail::full_scale ? detail::full_scale : current;
    *counts++ = std::max<std::uint16_t>(voltage, 1);
    *counts++ = current;
  }
}

inline std::size_t FrameDecoder::convert_steady(Bytes bytes, FrameRoom room, std::size_t first_row) noexcept {
  std::size_t row = first_row;
  for (; steps_.is_learnt() && row < room.frames && bytes.size() >= frame_size + 2; bytes = bytes.subspan(frame_size)) {
    const int step = steps_.between(detail::level_of(bytes.data()), detail::level_of(&bytes[frame_size]));
    if (!detail::fits_pattern_twice(bytes.data()) || !steps_.holds(step)) break;
    convert(bytes.data(), room, row++);
  }
  return row - first_row;
}

inline Decoded FrameDecoder::decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept {
  Decoded result;
  while (result.frames < room.frames && result.consumed() < bytes.size()) {
    const Bytes rest = bytes.subspan(result.consumed());
    if (const std::size_t frames = seen_frame_ ? convert_steady(rest, room, result.frames) : 0; frames > 0) {
      result.frames += frames;
      result.frame_bytes += frames * frame_size;
      continue;
    }
    const bool is_stop_sign = detail::begins_stop_sign(rest) && rest.size() >= 2;
    int step = 0;
    const Verdict verdict = is_stop_sign ? Verdict::undecided : judge(rest, end, step);
    if (verdict != Verdict::valid && result.frames > 0) break;
    if (step > 0 && verdict == Verdict::invalid) steps_.note_odd(step);
    seen_frame_ = seen_frame_ || (rest.size() >= frame_size && detail::fits_pattern(rest.first(frame_size)));
    if (verdict == Verdict::valid) {
      convert(rest.data(), room, result.frames++);
      result.frame_bytes += frame_size;
    } else if (is_stop_sign && rest.size() >= detail::stop_sign.size()) {
      result.ignored += detail::stop_sign.size();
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
