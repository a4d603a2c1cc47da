#pragma once

#include <array>
#include <string_view>

#include <powermeter/codec/decoder.hpp>

/// It has no commands: its panel turns the log on, and any byte would disturb that.
namespace powermeter::smartpower3 {

/// The input and two outputs, each with watts, volts and amperes.
inline constexpr std::size_t cells = 9;
inline constexpr std::size_t frame_size = 81;

/// Lines of text, with stamps in milliseconds.
class FrameDecoder final : public Decoder {
 public:
  /// Both are learnt from the stream if they are not given.
  explicit FrameDecoder(std::uint32_t interval_ms = 0, bool has_checksums = false) noexcept
      : given_interval_(interval_ms), is_given_checksums_(has_checksums) {}

  Decoded decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept override;
  void reset() noexcept override { *this = FrameDecoder(given_interval_, is_given_checksums_); }

  /// Firmware before 1.7 has none.
  [[nodiscard]] bool has_checksums() const noexcept { return has_checksums_; }

 private:
  bool parse(std::string_view line, const FrameRoom& room) noexcept;
  Stamp stamp(std::uint32_t milliseconds) noexcept;

  std::uint32_t given_interval_;
  bool is_given_checksums_;
  std::uint32_t interval_ = given_interval_;
  bool has_checksums_ = is_given_checksums_;
  bool seen_frame_ = false;
  bool has_restarted_ = false;
  bool is_in_long_line_ = false;
  std::uint32_t last_milliseconds_ = 0;
  std::uint32_t last_step_ = 0;
  int like_steps_ = 0;
  std::uint16_t ticks_ = 0;
};

namespace detail {

/// 'd' is a decimal digit, and 'x' a hexadecimal one.
inline constexpr std::string_view layout = "dddddddddd,ddddd,dddd,ddddd,d,ddddd,dddd,ddddd,d,xx,ddddd,dddd,ddddd,d,xx";
inline constexpr std::array<std::size_t, 3> line_starts{11, 30, 52};
inline constexpr std::size_t longest_line = 128;

constexpr unsigned digit_of(char letter) noexcept {
  const unsigned lower = static_cast<unsigned char>(letter) | 0x20U;
  if (letter >= '0' && letter <= '9') return lower - '0';
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 0x1000;
}

constexpr std::uint32_t number_at(std::string_view line, std::size_t at, std::size_t digits,
                                  unsigned base = 10) noexcept {
  std::uint32_t number = 0;
  for (; digits > 0; --digits) number = base * number + digit_of(line[at++]);
  return number;
}

/// The negated sum, which some firmware prints as 100 where it is 0, and the XOR.
constexpr bool has_sound_checksums(std::string_view line) noexcept {
  const std::size_t covered = layout.size() + 1;
  const std::size_t sum_digits = line.size() - covered - 3;
  if ((sum_digits != 2 && sum_digits != 3) || line[covered - 1] != ',' || line[covered + sum_digits] != ',')
    return false;
  unsigned sum = 0;
  unsigned bits = 0;
  for (std::size_t at = 0; at < covered; ++at) {
    sum += static_cast<unsigned char>(line[at]);
    bits ^= static_cast<unsigned char>(line[at]);
  }
  const std::uint32_t stated = number_at(line, covered, sum_digits, 16);
  return stated <= 0x100 && (stated + sum) % 256 == 0 && number_at(line, line.size() - 2, 2, 16) == bits;
}

}  // namespace detail

inline bool FrameDecoder::parse(std::string_view line, const FrameRoom& room) noexcept {
  using namespace detail;
  if (line.ends_with('\r')) line.remove_suffix(1);
  const bool is_bare = line.size() == layout.size();
  if (is_bare ? has_checksums_ : !has_sound_checksums(line)) return false;
  for (std::size_t at = 0; at < layout.size(); ++at) {
    if (layout[at] == ',' ? line[at] != ',' : digit_of(line[at]) >= (layout[at] == 'd' ? 10U : 16U)) return false;
  }
  has_checksums_ = !is_bare;
  double* value = room.values;
  for (const std::size_t start : line_starts) {
    const std::uint32_t millivolts = number_at(line, start, 5);
    const std::uint32_t milliamperes = number_at(line, start + 6, 4);
    const std::uint32_t milliwatts = number_at(line, start + 11, 5);
    // The meter's milliwatts have only 16 bits.
    const std::uint32_t microwatts = millivolts * milliamperes;
    const bool has_overflowed = microwatts > 65'535'000 || (microwatts > 60'000'000 && milliwatts < 5000);
    *value++ = has_overflowed ? microwatts / 1e6 : milliwatts / 1e3;
    *value++ = millivolts / 1e3;
    *value++ = milliamperes / 1e3;
  }
  const Stamp next = stamp(number_at(line, 0, 10));
  if (room.stamps != nullptr) *room.stamps = next;
  return true;
}

inline Stamp FrameDecoder::stamp(std::uint32_t milliseconds) noexcept {
  const std::uint32_t step = seen_frame_ ? milliseconds - last_milliseconds_ : 0;
  // Another interval on the panel shows itself by lasting.
  like_steps_ = step <= last_step_ + last_step_ / 4 && last_step_ <= step + step / 4 ? like_steps_ + 1 : 0;
  if (interval_ == 0 || like_steps_ == 4) interval_ = step;
  last_milliseconds_ = milliseconds;
  last_step_ = step;
  has_restarted_ = seen_frame_ && (step == 0 || step > 0xFFFF);
  ticks_ = static_cast<std::uint16_t>(ticks_ + (has_restarted_ ? 2 * interval_ + 1 : step));
  seen_frame_ = true;
  return {ticks_, false, has_restarted_ || 4 * step > 7 * interval_};
}

inline Decoded FrameDecoder::decode(Bytes bytes, InputEnd end, FrameRoom room) noexcept {
  Decoded result;
  while (result.consumed() < bytes.size()) {
    const Bytes left = bytes.subspan(result.consumed());
    const std::string_view rest(reinterpret_cast<const char*>(left.data()),
                                left.size() < detail::longest_line ? left.size() : detail::longest_line);
    // Early firmware ends its lines with LF CR.
    if (rest.front() == '\r') {
      ++result.ignored;
      continue;
    }
    const std::size_t stop = rest.find('\n');
    const bool has_end = stop != std::string_view::npos;
    if (!has_end && rest.size() < detail::longest_line && end != InputEnd::closed) {
      if (end == InputEnd::stopped) result.ignored += rest.size();
      break;
    }
    const std::size_t size = has_end ? stop + 1 : rest.size();
    const bool is_whole = !is_in_long_line_ && rest.front() != '\n';
    is_in_long_line_ = !has_end;
    if (is_whole && parse(std::string_view(rest.data(), has_end ? stop : size), room)) {
      result.frames = 1;
      result.frame_bytes = size;
      result.has_restarted = has_restarted_;
      break;
    }
    (seen_frame_ && rest.front() != '\n' ? result.discarded : result.ignored) += size;
  }
  return result;
}

}  // namespace powermeter::smartpower3
