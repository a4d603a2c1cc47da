#include "drivers/recording/decimal.hpp"

#include <charconv>
#include <cmath>

#include <fmt/compile.h>

namespace powermeter {

char* detail::write_any_three_decimals(char* out, double value) {
  return std::to_chars(out, out + longest_decimal, value, std::chars_format::fixed, 3).ptr;
}

char* write_float(char* out, float value) {
  // fmt finds the same digits sooner, but gives very small and large numbers an exponent.
  if (const float size = std::fabs(value); size >= 1e-3F && size < 1e7F)
    return fmt::format_to(out, FMT_COMPILE("{}"), value);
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
