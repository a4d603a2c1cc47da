#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <string_view>

#include <powermeter/codec/decoder.hpp>
#include <powermeter/codec/overrange.hpp>

namespace powermeter::lmg {

inline constexpr std::size_t max_values = 64;

/// In its usual form: "#5", five digits of length, the floats, LF.
constexpr std::size_t frame_size(std::size_t values) {
  return 7 + 4 * values + 1;
}

// Commands are lines of text, each followed by LF.

/// These bring it to rest from any state. The first comes twice, since stray bytes from before would spoil it.
inline constexpr std::array<std::string_view, 4> rest_commands{":SYST:LANG SHORT", ":SYST:LANG SHORT", "CONT OFF",
                                                               "FRMT ASCII"};
/// Followed by the seconds, such as 0.05.
inline constexpr std::string_view cycle_command = "CYCL ";
/// The last gives the front panel back.
inline constexpr std::array<std::string_view, 3> stop_commands{"CONT OFF", "FRMT ASCII", "GTL"};

/// `action` names the values of each frame, such as "ACTN;P1?;P2?" for the watts of two channels.
constexpr std::array<std::string_view, 3> start_commands(std::string_view action) {
  return {"FRMT PACKED", action, "CONT ON"};
}

/// Packed replies: one or more blocks of little-endian floats, then LF or CR LF. A payload may hold any byte, so
/// a frame is found where headers, lengths and terminator agree, and nothing around it suggests a coincidence.
class FrameDecoder final : public Decoder {
 public:
  explicit FrameDecoder(std::size_t values) noexcept;

  Decoded decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override;

 private:
  enum class Verdict { valid, invalid, undecided };
  struct Reply;

  Verdict parse(Bytes bytes, Reply& reply) const;
  [[nodiscard]] Verdict confirm(Bytes bytes, const Reply& reply, InputEnd end) const;

  std::size_t values_;
  std::size_t terminator_size_ = 0;  // Of the last valid frame.
  bool seen_header_ = false;
  bool follows_line_end_ = true;
};

namespace detail {

inline bool is_digit(std::uint8_t byte) {
  return byte >= '0' && byte <= '9';
}

inline double to_value(const std::uint8_t* bytes) {
  const float value = little_endian_float(bytes);
  // In the meter's text replies 9.91e37 is "no value" and 9.9e37 is overflow. Their last bits may differ here.
  const float size = value < 0 ? -value : value;
  const bool is_infinite = size > std::numeric_limits<float>::max();
  if (size < 9.895e37F || (size > 9.915e37F && !is_infinite)) return value;
  return size < 9.905e37F || is_infinite ? overrange : std::numeric_limits<double>::quiet_NaN();
}

/// NaN is.
inline bool is_plausible(double value) {
  const double size = value < 0 ? -value : value;
  return size == 0 || !(size <= 1e-12 || size >= 1e12);
}

/// The position of `part`, else the size.
inline std::size_t find(Bytes bytes, Bytes part) {
  return static_cast<std::size_t>(std::search(bytes.begin(), bytes.end(), part.begin(), part.end()) - bytes.begin());
}

}  // namespace detail

struct FrameDecoder::Reply {
  std::array<std::uint8_t, 4 * max_values> payload;
  std::array<double, max_values> values;
  std::size_t header_size = 0;  // Of the first block.
  std::size_t terminator_size = 0;
  std::size_t size = 0;
};

inline FrameDecoder::FrameDecoder(std::size_t values) noexcept : values_(values) {}

inline void FrameDecoder::reset() noexcept {
  terminator_size_ = 0;
  seen_header_ = false;
  follows_line_end_ = true;
}

inline FrameDecoder::Verdict FrameDecoder::parse(Bytes bytes, Reply& reply) const {
  std::size_t at = 0;
  reply.header_size = 0;
  for (std::size_t filled = 0; filled < 4 * values_;) {
    if (at == bytes.size()) return Verdict::undecided;
    if (bytes[at++] != '#') return Verdict::invalid;
    if (at == bytes.size()) return Verdict::undecided;
    if (!detail::is_digit(bytes[at])) return Verdict::invalid;
    std::size_t length = 0;
    for (int digits = bytes[at++] - '0'; digits > 0; --digits) {
      if (at == bytes.size()) return Verdict::undecided;
      if (!detail::is_digit(bytes[at])) return Verdict::invalid;
      length = 10 * length + static_cast<std::size_t>(bytes[at++] - '0');
    }
    if (length == 0 || length > 4 * values_ - filled) return Verdict::invalid;
    if (filled == 0) reply.header_size = at;
    if (length > bytes.size() - at) return Verdict::undecided;
    std::copy_n(bytes.data() + at, length, reply.payload.data() + filled);
    at += length;
    filled += length;
  }
  reply.terminator_size = at < bytes.size() && bytes[at] == '\r' ? 2 : 1;
  reply.size = at + reply.terminator_size;
  if (reply.size > bytes.size()) return Verdict::undecided;
  if (bytes[reply.size - 1] != '\n') return Verdict::invalid;
  for (std::size_t value = 0; value < values_; ++value)
    reply.values[value] = detail::to_value(&reply.payload[4 * value]);
  return Verdict::valid;
}

/// Lost or added bytes can shift an LF or a CR to where the terminator belongs. This looks for the traces of that.
inline FrameDecoder::Verdict FrameDecoder::confirm(Bytes bytes, const Reply& reply, InputEnd end) const {
  const Bytes header = bytes.first(reply.header_size);
  const Bytes after = bytes.subspan(reply.size);

  // After damage, a later block could pass for the first, and values would land in the wrong columns.
  const bool is_one_block = reply.size == reply.header_size + 4 * values_ + reply.terminator_size;
  if (!is_one_block && !follows_line_end_) return Verdict::invalid;

  // Floats read out of step are mostly absurd. If the true terminator follows shortly, they were.
  // Weak where the shift is a multiple of four bytes.
  if (!std::all_of(reply.values.begin(), reply.values.begin() + values_, detail::is_plausible)) {
    const std::size_t reach = 4 * values_ + 1 + header.size();
    const Bytes nearby = after.first(std::min(after.size(), reach));
    const std::size_t next_header = detail::find(nearby, header);
    if (next_header == after.size() && after.size() < reach && end == InputEnd::more) return Verdict::undecided;
    if (next_header > 0 && next_header < reach && after[next_header - 1] == '\n') return Verdict::invalid;
  }

  // A CR LF frame short of one byte looks like an LF frame, and an LF frame with one byte more like a CR LF frame.
  const bool terminator_changed = terminator_size_ != 0 && reply.terminator_size != terminator_size_;
  const bool terminator_in_doubt =
      bytes[reply.size - 2] == '\r' && (terminator_changed || (terminator_size_ == 0 && reply.terminator_size == 1));
  // A frame that was cut short may have run on into the next.
  const Bytes payload = Bytes(reply.payload).first(4 * values_);
  if (!terminator_in_doubt && detail::find(payload, header) == payload.size()) return Verdict::valid;

  // In doubt, only a next frame of the same kind vouches for this one.
  Reply next;
  const Verdict verdict = parse(after, next);
  if (verdict == Verdict::undecided) {
    if (end == InputEnd::more) return Verdict::undecided;
    return after.empty() && !terminator_changed ? Verdict::valid : Verdict::invalid;
  }
  return verdict == Verdict::valid && next.terminator_size == reply.terminator_size ? Verdict::valid : Verdict::invalid;
}

inline Decoded FrameDecoder::decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept {
  Decoded result;
  Reply reply;
  while (result.frames < room.frames && result.consumed() < bytes.size()) {
    const Bytes rest = bytes.subspan(result.consumed());
    Verdict verdict = parse(rest, reply);
    seen_header_ = seen_header_ || reply.header_size != 0;
    if (verdict == Verdict::valid) verdict = confirm(rest, reply, end);

    if (verdict == Verdict::valid) {
      std::copy_n(reply.values.begin(), values_, room.values + result.frames * values_);
      terminator_size_ = reply.terminator_size;
      follows_line_end_ = true;
      result.frame_bytes += reply.size;
      ++result.frames;
    } else if (result.frames > 0 || (verdict == Verdict::undecided && end <= InputEnd::quiet)) {
      break;
    } else if (verdict == Verdict::undecided && end == InputEnd::stopped) {
      result.ignored += rest.size();
    } else {
      const auto next = std::find(rest.begin() + 1, rest.end(), '#');
      follows_line_end_ = *(next - 1) == '\n';
      (seen_header_ ? result.discarded : result.ignored) += static_cast<std::size_t>(next - rest.begin());
    }
  }
  return result;
}

}  // namespace powermeter::lmg
