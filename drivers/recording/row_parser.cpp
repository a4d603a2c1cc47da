#include "drivers/recording/row_parser.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>

#include "drivers/base/file.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter {
namespace {

constexpr auto powers_of_ten = [] {
  std::array<std::int64_t, 19> powers{1};
  for (std::size_t index = 1; index < powers.size(); ++index) powers[index] = 10 * powers[index - 1];
  return powers;
}();

struct Digits {
  std::uint64_t value = 0;
  std::size_t whole = 0;
  std::size_t decimals = 0;
};

/// Some byte that is no digit must follow, as a line end does.
[[gnu::always_inline]] inline Digits take_digits(const char*& at, char decimal_mark) {
  Digits digits;
  const auto take_run = [&] {
    const char* const first = at;
    for (unsigned digit = 0; (digit = static_cast<unsigned char>(*at) - unsigned{'0'}) < 10; ++at) {
      digits.value = 10 * digits.value + digit;
    }
    return static_cast<std::size_t>(at - first);
  };
  digits.whole = take_run();
  if (*at == decimal_mark && digits.whole > 0) {
    ++at;
    digits.decimals = take_run();
  }
  return digits;
}

[[gnu::always_inline]] inline std::optional<Time> take_time(const char*& at, char decimal_mark) {
  const Digits digits = take_digits(at, decimal_mark);
  if (digits.whole == 0 || digits.whole > 11 || digits.decimals > 6) return std::nullopt;
  return Time(Micros(static_cast<std::int64_t>(digits.value) * powers_of_ten[6 - digits.decimals]));
}

/// For the rare cell that is long, has an exponent, or is `null`. Returns where it ends, or null.
const char* take_other_value(std::string_view text, double largest, double& value) {
  value = std::nan("");
  if (text.starts_with("null")) return text.data() + 4;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && std::fabs(value) < largest ? end : nullptr;
}

}  // namespace

RowParser::RowParser(std::size_t width) : roles(width + 1), width_(width) {
  std::iota(roles.begin(), roles.end(), int{times});
}

RowParser::RowParser(std::vector<int> cell_roles, char cell_separator)
    : roles(std::move(cell_roles)),
      separator(cell_separator),
      width_(static_cast<std::size_t>(*std::max_element(roles.begin(), roles.end()) + 1)) {}

bool RowParser::take(std::string_view& text, Time after, Rows& out) const {
  // A digit never ends a run of digits, so it stands for no mark.
  const char mark = decimal_mark == 0 || decimal_mark == separator ? '0' : decimal_mark;
  const char between = separator;
  const std::size_t known = out.values.size();
  out.values.resize(known + width_);
  double* const values = out.values.data() + known;
  const char* at = text.data();
  std::optional<Time> time;
  for (const int& role : roles) {
    if (role >= 0) {
      const char* const cell = at;
      const bool is_negative = *at == '-';
      at += is_negative ? 1 : 0;
      const Digits digits = take_digits(at, mark);
      // With 15 digits both numbers are exact, so their quotient is the nearest double.
      if (digits.whole - 1 < 12 && digits.whole + digits.decimals <= 15 && *at != 'e') {
        const double size = static_cast<double>(static_cast<std::int64_t>(digits.value)) /
                            static_cast<double>(powers_of_ten[digits.decimals]);
        values[role] = is_negative ? -size : size;
      } else if (at == cell && *at != 'n') {
        values[role] = std::nan("");
      } else {
        at = mark == '.' ? take_other_value({cell, text.data() + text.size()}, largest, values[role]) : nullptr;
      }
    } else if (role == times) {
      time = take_time(at, mark);
    } else {
      while (*at != between && *at != '\n' && *at != '"' && *at != '#') ++at;
    }
    if (at != nullptr && &role != &roles.back() && *at++ != between) at = nullptr;
    if (at == nullptr) break;
  }
  if (at != nullptr && *at == (is_json ? ']' : '\r')) ++at;
  if (at == nullptr || *at != '\n' || time <= after) {
    out.values.resize(known);
    return false;
  }
  out.times.push_back(time.value_or(after));
  text.remove_prefix(static_cast<std::size_t>(at + 1 - text.data()));
  return true;
}

std::optional<Time> time_of_last_row(int fd, const std::string& name) {
  constexpr std::uint64_t longest_row_bytes = 16384;
  std::string tail =
      read_at(fd, std::max(file_size(fd), longest_row_bytes) - longest_row_bytes, longest_row_bytes, name);
  tail.resize(tail.find('\n') == std::string::npos ? 0 : tail.rfind('\n'));
  const char* at = tail.c_str() + (tail.rfind('\n') + 1);
  return take_time(at, '.');
}

std::uint64_t offset_before(Time time, int fd, std::uint64_t first, const std::string& name) {
  constexpr std::size_t probe_bytes = 4096;
  for (std::uint64_t end = file_size(fd); first + 2 * probe_bytes < end;) {
    const std::uint64_t middle = (first + end) / 2;
    const std::string text = read_at(fd, middle, probe_bytes, name);
    // Two rows are asked, since one wrong digit in a time must not hide the rows before it.
    const std::size_t row = text.find('\n') + 1;
    const std::size_t next_row = text.find('\n', row) + 1;
    const auto is_early = [&](std::size_t offset) {
      const char* at = text.c_str() + offset;
      return offset > 0 && take_time(at, '.').value_or(Time::max()) <= time && *at == ',';
    };
    if (is_early(row) && is_early(next_row)) {
      first = middle + row;
    } else {
      end = middle;
    }
  }
  return first;
}

}  // namespace powermeter
