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

/// Returns where the value ends, or null. It is NaN if there is none.
[[gnu::always_inline]] inline const char* take_value(const char* cell, const char* end, char mark, double& value) {
  const bool is_negative = *cell == '-';
  const char* at = cell + (is_negative ? 1 : 0);
  const Digits digits = take_digits(at, mark);
  // With 15 digits both numbers are exact, so their quotient is the nearest double.
  if (digits.whole - 1 < 12 && digits.whole + digits.decimals <= 15 && (*at | 0x20) != 'e') {
    const double size = static_cast<double>(static_cast<std::int64_t>(digits.value)) /
                        static_cast<double>(powers_of_ten[digits.decimals]);
    value = is_negative ? -size : size;
    return at;
  }
  value = std::nan("");
  if (at == cell) return std::string_view(cell, end).starts_with("null") ? cell + 4 : cell;
  // It is long, or has an exponent.
  const auto [last, error] = std::from_chars(cell, end, value);
  return error == std::errc() && mark == '.' && digits.whole > 0 ? last : nullptr;
}

/// Returns where `text` ends, if it is at `at`, or else null.
[[gnu::always_inline]] inline const char* after_text(const char* at, const std::string& text) {
  for (const char letter : text) {
    if (at == nullptr || *at++ != letter) return nullptr;
  }
  return at;
}

/// Returns where the cell ends, or null. `keys` gets it, unless that is null.
[[gnu::always_inline]] inline const char* take_text(const char* cell, char separator, std::string* keys) {
  const char* at = cell;
  if (*at == '"') {
    for (++at; *at != '"'; ++at) {
      if (*at == '\n') return nullptr;
    }
    ++at;
  }
  while (*at != separator && *at != '\n' && *at != '\r' && *at != '"' && *at != '#') ++at;
  if (keys != nullptr) keys->append(cell, static_cast<std::size_t>(at - cell)) += '\n';
  return at;
}

}  // namespace

RowParser::RowParser(std::size_t width) : roles(width + 1), width_(width) {
  std::iota(roles.begin(), roles.end(), int{times});
}

RowParser::RowParser(std::vector<int> cell_roles, char cell_separator)
    : roles(std::move(cell_roles)),
      separator(cell_separator),
      width_(static_cast<std::size_t>(*std::max_element(roles.begin(), roles.end()) + 1)) {}

RowParser::Frame RowParser::Frame::around(std::string_view cell, std::string_view number) {
  const auto begin = static_cast<std::size_t>(number.data() - cell.data());
  return {std::string(cell.substr(0, begin)), std::string(cell.substr(begin + number.size()))};
}

double RowParser::Frame::scale(double number) const {
  const auto factor = static_cast<double>(powers_of_ten[static_cast<std::size_t>(std::abs(exponent))]);
  return exponent == 0 ? number : exponent < 0 ? number / factor : number * factor;
}

void RowParser::finish_teaching(bool are_times_as_ours) {
  const auto is_bare = [](const Frame& frame) {
    return frame.before.empty() && frame.after.empty() && frame.exponent == 0;
  };
  is_framed_ = !std::all_of(frames.begin(), frames.end(), is_bare) || !no_value.empty() || !are_times_as_ours ||
               time_zero != Time{} || std::count(roles.begin(), roles.end(), key) > 0;
}

inline std::optional<Time> RowParser::take_framed_time(const char*& at, char mark) const {
  Time time = time_zero;
  if (has_minutes) {
    const Digits minutes = take_digits(at, '0');
    if (minutes.whole != 2 || minutes.value >= 60) return std::nullopt;
    time += std::chrono::minutes(minutes.value);
    if (*at != ':') return time;
    ++at;
  }
  const Digits digits = take_digits(at, has_minutes && mark != ',' ? '.' : mark);
  const int shift = time_exponent - static_cast<int>(digits.decimals);
  if (digits.whole == 0 || digits.whole + digits.decimals > 19 || static_cast<int>(digits.whole) + time_exponent > 17 ||
      shift < -18)
    return std::nullopt;
  const auto factor = static_cast<std::uint64_t>(powers_of_ten[static_cast<std::size_t>(std::abs(shift))]);
  const Micros micros(shift < 0 ? (digits.value + factor / 2) / factor : digits.value * factor);
  return has_minutes && micros >= std::chrono::minutes(1) ? std::nullopt : std::optional(time + micros);
}

template <bool IsFramed>
bool RowParser::take_row(std::string_view& text, Time after, Rows& out, std::string* keys) const {
  // A digit never ends a run of digits, so it stands for no mark.
  const char mark = decimal_mark == 0 || decimal_mark == separator ? '0' : decimal_mark;
  const char between = separator;
  const double limit = largest;
  const std::size_t known = out.values.size();
  out.values.resize(known + width_);
  double* const values = out.values.data() + known;
  const auto refuse = [&] {
    out.values.resize(known);
    return false;
  };
  const char* at = &text.front();
  const char* const end = at + text.size();
  std::optional<Time> time;
  const Frame* frame = frames.data();
  if constexpr (IsFramed) keys->clear();
  for (const int& role : roles) {
    const char* const cell = at;
    if constexpr (IsFramed) at = after_text(at, frame->before);
    if (role >= 0) {
      if (at != nullptr) at = take_value(at, end, mark, values[role]);
      if constexpr (IsFramed) at = finish_value(cell, at, *frame, values[role]);
      if (std::fabs(values[role]) > limit) at = nullptr;
    } else if (role == times && at != nullptr) {
      time = IsFramed ? take_framed_time(at, mark) : take_time(at, mark);
      if constexpr (IsFramed) at = after_text(at, frame->after);
    } else if (role != constant && role != times) {
      at = take_text(cell, between, role == key ? keys : nullptr);
    }
    if constexpr (IsFramed) ++frame;
    if (at == nullptr || (&role != &roles.back() && *at++ != between)) return refuse();
  }
  if (*at == (is_json ? ']' : '\r')) ++at;
  if (*at != '\n' || time <= after) return refuse();
  out.times.push_back(time.value_or(after));
  text.remove_prefix(static_cast<std::size_t>(at + 1 - text.data()));
  return true;
}

/// `at` is where the number ends, or null. Returns where the cell does.
inline const char* RowParser::finish_value(const char* cell, const char* at, const Frame& frame, double& value) const {
  if (at != nullptr && !std::isnan(value)) {
    value = frame.scale(value);
    return after_text(at, frame.after);
  }
  value = std::nan("");
  return *cell == separator || *cell == '\n' ? cell : after_text(cell, no_value);
}

template bool RowParser::take_row<true>(std::string_view&, Time, Rows&, std::string*) const;
template bool RowParser::take_row<false>(std::string_view&, Time, Rows&, std::string*) const;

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
