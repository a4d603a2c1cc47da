#include "drivers/recording/decimal.hpp"

#include <charconv>
#include <cmath>

namespace powermeter {

char* write_three_decimals(char* out, double value) {
  const double scaled = std::fabs(value) * 1000;
  if (scaled < 1e12) {
    const auto below = static_cast<std::uint64_t>(scaled);
    const double fraction = scaled - static_cast<double>(below);
    // Near a tie, the multiplication's own rounding could tip it the wrong way.
    if (std::fabs(fraction - 0.5) > 1e-3) {
      const std::uint64_t thousandths = below + (fraction > 0.5 ? 1 : 0);
      if (std::signbit(value)) *out++ = '-';
      out = std::to_chars(out, out + 20, thousandths / 1000).ptr;
      *out++ = '.';
      return detail::write_three_digits(out, thousandths % 1000);
    }
  }
  return std::to_chars(out, out + longest_decimal, value, std::chars_format::fixed, 3).ptr;
}

char* write_float(char* out, float value) {
  return std::to_chars(out, out + longest_decimal, value, std::chars_format::fixed).ptr;
}

char* write_nine_digits(char* out, double value) {
  return std::to_chars(out, out + longest_decimal, value, std::chars_format::general, 9).ptr;
}

char* write_seconds(char* out, std::chrono::microseconds value) {
  if (value.count() < 0) *out++ = '-';
  const auto micros = static_cast<std::uint64_t>(std::chrono::abs(value).count());
  out = std::to_chars(out, out + 20, micros / 1000000).ptr;
  *out++ = '.';
  return detail::write_three_digits(detail::write_three_digits(out, micros / 1000 % 1000), micros % 1000);
}

char* TimeWriter::write_new_second(char* out, Time time) {
  char* const end = write_seconds(out, time.time_since_epoch());
  size_ = static_cast<std::size_t>(end - out) - 6;
  cached_micros_ = time >= Time{} ? 1000000 : 0;
  second_began_ = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count() * 1000000;
  std::memcpy(text_.data(), out, size_);
  return end;
}

}  // namespace powermeter
