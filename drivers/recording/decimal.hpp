#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <powermeter/samples.hpp>

// Numbers as text, whatever the locale. Each function writes at `out` and returns the end of what it wrote.

namespace powermeter {

/// No function here writes more, if the magnitude fits in a float.
inline constexpr std::size_t longest_decimal = 64;

/// As printf's "%.3f".
inline char* write_three_decimals(char* out, double value);

/// The fewest digits that give the same float back, with no exponent.
char* write_float(char* out, float value);

/// Nine significant digits: all that a mean or a sum of floats can hold.
char* write_nine_digits(char* out, double value);

/// Seconds with six decimals.
char* write_seconds(char* out, std::chrono::microseconds value);

/// Writes rising times faster, by keeping the text of the whole seconds.
class TimeWriter {
 public:
  char* write(char* out, Time time);

 private:
  char* write_new_second(char* out, Time time);

  std::int64_t second_began_ = 0;
  std::uint64_t cached_micros_ = 0;  // 0 until there is a second to reuse.
  std::array<char, 16> text_{};
  std::size_t size_ = 0;
};

namespace detail {

/// Four bytes for each number.
inline constexpr auto three_digits = [] {
  std::array<char, 4004> table{};
  for (std::size_t number = 0; number < 1000; ++number) {
    table[4 * number] = static_cast<char>('0' + number / 100);
    table[4 * number + 1] = static_cast<char>('0' + number / 10 % 10);
    table[4 * number + 2] = static_cast<char>('0' + number % 10);
  }
  return table;
}();

/// Also scribbles on the byte after them.
inline char* write_three_digits(char* out, std::uint64_t number) {
  std::memcpy(out, &three_digits[4 * number], 4);
  return out + 3;
}

inline char* write_whole(char* out, std::uint32_t whole) {
  if (whole >= 1000) return std::to_chars(out, out + 20, whole).ptr;
  const unsigned zeros = (whole < 100 ? 1U : 0U) + (whole < 10 ? 1U : 0U);
  std::memcpy(out, &three_digits[std::size_t{4} * whole + zeros], 4);
  return out + 3 - zeros;
}

char* write_any_three_decimals(char* out, double value);

}  // namespace detail

inline char* write_three_decimals(char* out, double value) {
  // In 1,024ths of the last digit. Near a tie, the multiplication's own rounding could tip it the wrong way.
  const double scaled = std::fabs(value) * 1024000;
  const std::int64_t rounded = scaled < 4e12 ? static_cast<std::int64_t>(scaled) + 513 : 0;
  if (rounded % 1024 < 2) return detail::write_any_three_decimals(out, value);
  const auto thousandths = static_cast<std::uint32_t>(rounded >> 10U);
  const std::uint32_t whole = thousandths / 1000;
  *out = '-';
  out += std::signbit(value) ? 1 : 0;
  out = detail::write_whole(out, whole);
  *out++ = '.';
  return detail::write_three_digits(out, thousandths - 1000 * whole);
}

inline char* TimeWriter::write(char* out, Time time) {
  const auto micros = static_cast<std::uint64_t>(time.time_since_epoch().count() - second_began_);
  if (micros >= cached_micros_) return write_new_second(out, time);
  std::memcpy(out, text_.data(), text_.size());
  const auto fraction = static_cast<std::uint32_t>(micros);
  return detail::write_three_digits(detail::write_three_digits(out + size_, fraction / 1000), fraction % 1000);
}

}  // namespace powermeter
