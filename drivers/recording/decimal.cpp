#include "drivers/recording/decimal.hpp"

#include <bit>
#include <charconv>
#include <cmath>

namespace powermeter {

namespace {

constexpr int least_exponent = -4;

/// For the floats of one binary exponent: the power of ten that makes their steps just larger than 1.
struct DecimalScale {
  double factor = 1;
  int decimals = 0;
  double half_step = 0;                      ///< After scaling.
  std::uint32_t billionths = 1'000'000'000;  ///< In one unit after scaling.
};

constexpr auto decimal_scales = [] {
  std::array<DecimalScale, 21> scales{};
  for (double step = 0x1p-27; DecimalScale & scale : scales) {
    for (; step * scale.factor <= 1; scale.billionths /= 10, ++scale.decimals) scale.factor *= 10;
    scale.half_step = step * scale.factor / 2;
    step *= 2;
  }
  return scales;
}();

/// To the nearest whole number, with no call.
double rounded(double value) {
  return value + 0x1p52 - 0x1p52;
}

}  // namespace

char* detail::write_any_three_decimals(char* out, double value) {
  return std::to_chars(out, out + longest_decimal, value, std::chars_format::fixed, 3).ptr;
}

char* write_float(char* out, float value) {
  const std::uint32_t place = (std::bit_cast<std::uint32_t>(value) >> 23U & 0xFFU) - (127 + least_exponent);
  if (place >= decimal_scales.size())
    return std::to_chars(out, out + longest_decimal, value, std::chars_format::fixed).ptr;
  // The usual watts take a shorter way, whose products are exact. So many decimals always do, and one fewer may.
  const DecimalScale& scale = decimal_scales[place];
  const double size = std::fabs(value);
  const auto whole = static_cast<std::uint32_t>(size);
  const double scaled = (size - whole) * scale.factor;
  const double shorter = 10 * rounded(scaled * 0.1);
  const double units = std::fabs(shorter - scaled) < scale.half_step ? shorter : rounded(scaled);
  const std::uint32_t billionths = static_cast<std::uint32_t>(units) * scale.billionths;
  *out = '-';
  out = detail::write_whole(out + (std::signbit(value) ? 1 : 0), whole);
  if (billionths == 0) return out;
  *out++ = '.';
  for (const std::uint32_t digits : {billionths / 1'000'000, billionths / 1000 % 1000, billionths % 1000})
    out = detail::write_three_digits(out, digits);
  out -= 9 - scale.decimals;
  out -= out[-1] == '0' ? 1 : 0;
  while (out[-1] == '0') --out;
  return out;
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
