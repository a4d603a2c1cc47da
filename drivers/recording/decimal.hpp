#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include <powermeter/samples.hpp>

// Numbers as text, whatever the locale. Each function writes at `out` and returns the end of what it wrote.

namespace powermeter {

/// No function here writes more, if the magnitude fits in a float.
inline constexpr std::size_t longest_decimal = 64;

/// As printf's "%.3f".
char* write_three_decimals(char* out, double value);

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

inline constexpr auto three_digits = [] {
  std::array<std::array<char, 4>, 1000> table{};
  for (int number = 0; auto& digits : table) {
    digits = {static_cast<char>('0' + number / 100), static_cast<char>('0' + number / 10 % 10),
              static_cast<char>('0' + number % 10), '0'};
    ++number;
  }
  return table;
}();

/// Also scribbles on the byte after them.
inline char* write_three_digits(char* out, std::uint64_t number) {
  std::memcpy(out, three_digits[number].data(), 4);
  return out + 3;
}

}  // namespace detail

inline char* TimeWriter::write(char* out, Time time) {
  const auto micros = static_cast<std::uint64_t>(time.time_since_epoch().count() - second_began_);
  if (micros >= cached_micros_) return write_new_second(out, time);
  std::memcpy(out, text_.data(), text_.size());
  const auto fraction = static_cast<std::uint32_t>(micros);
  return detail::write_three_digits(detail::write_three_digits(out + size_, fraction / 1000), fraction % 1000);
}

}  // namespace powermeter
