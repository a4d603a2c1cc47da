#include "drivers/recording/log_reader.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/core/input.hpp"
#include "drivers/core/quantities.hpp"
#include "drivers/core/text.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_log_columns = 256;
constexpr std::size_t most_batch_cells = 32768;
constexpr std::uint64_t latest_header_row = 100;
constexpr double largest_watts = 1e12;
constexpr double latest_seconds = 1e11;  // Unix milliseconds lie beyond.
constexpr double missing_value = std::numeric_limits<double>::quiet_NaN();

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

std::size_t decimals_at_end(std::string_view line) {
  const std::size_t mark = line.find_last_not_of("0123456789");
  const bool is_mark =
      mark != std::string_view::npos && (line[mark] == '.' || (line[mark] == ',' && line.find_first_of(";\t|") < mark));
  return is_mark ? line.size() - mark - 1 : 0;
}

bool has_unit(std::string_view column, std::string_view unit) {
  return column.size() > unit.size() && to_lower(column).ends_with(unit);
}

bool is_of_a_fold(std::string_view column) {
  return to_key(column) == folded_seconds_column || to_key(column) == folded_rows_column;
}

bool is_sum(std::string_view column) {
  return to_lower(column) == "sum_w";
}

}  // namespace

LogReader::LogReader(std::unique_ptr<InputStream> stream, Time after, EventSink sink)
    : input_(std::move(stream)), sink_(std::move(sink)), last_time_(after) {
  find_header();
}

void LogReader::find_header() {
  while (row_ < latest_header_row && (!lines_.empty() || refill())) {
    std::string line(take_line());
    // A line's name may hold a line end.
    while (line.starts_with("time,") && std::count(line.begin(), line.end(), '"') % 2 == 1 && !lines_.empty() &&
           row_ < latest_header_row) {
      line.append("\n").append(take_line());
    }
    if (std::optional<CsvHeader> header = as_header(line, "time")) {
      header_ = std::move(*header);
      assign_columns();
      return;
    }
  }
  is_at_end_ = true;
  const std::string_view start = input_.unended_line().substr(0, 5);
  if (row_ == 0 && std::string_view("time,").starts_with(start)) return;
  throw InputError(fmt::format("{} is not a log: it has no header row such as time,cpu_W,gpu_W", input_.name()));
}

void LogReader::assign_columns() {
  while (header_.cells.back().empty()) header_.cells.pop_back();
  if (header_.cells.size() > most_log_columns) fail("there are more than the limit of 256 columns");
  bool has_counts = false;
  std::string unknown;
  for (const std::string& cell : header_.cells) {
    const std::string column = without_formula_guard(cell);
    int role = to_key(column) == "time" ? times : skipped;
    if (has_unit(column, "_w") && !is_sum(column)) {
      const std::string name(column.substr(0, column.size() - 2));
      if (std::count(names_.begin(), names_.end(), name) > 0) fail("there are two columns '" + printable(column) + "'");
      role = static_cast<int>(names_.size());
      names_.push_back(name);
    }
    if (role == times && std::count(roles_.begin(), roles_.end(), times) > 0) fail("there are two columns 'time'");
    roles_.push_back(role);
    has_counts = has_counts || has_unit(column, "_raw");
    const auto is_its_unit = [&](const QuantityName& name) { return has_unit(column, to_lower(name.suffix)); };
    if (role == skipped && !column.empty() && !is_of_a_fold(column) &&
        std::none_of(quantity_names.begin(), quantity_names.end(), is_its_unit)) {
      unknown += fmt::format("{}'{}'", unknown.empty() ? "" : ", ", printable(column));
    }
  }
  if (names_.empty() && has_counts) {
    throw InputError(fmt::format(
        "{} holds raw counts, and joules need watts; log with --calibration, or report on a capture", input_.name()));
  }
  if (names_.empty()) fail("no column is a line's watts, such as cpu_W");
  if (!unknown.empty()) note(fmt::format("{}: left out, since only NAME_W is a line: {}", input_.name(), unknown));
  width_ = names_.size();
  if (std::any_of(header_.cells.begin(), header_.cells.end(), is_of_a_fold)) find_folded_columns();
}

void LogReader::find_folded_columns() {
  for (const std::string_view name : {folded_seconds_column, folded_rows_column}) {
    const auto is_it = [&](const std::string& cell) { return to_key(cell) == name; };
    if (std::count_if(header_.cells.begin(), header_.cells.end(), is_it) != 1)
      fail(fmt::format("a folded log needs one column '{}'", name));
    const auto column = std::find_if(header_.cells.begin(), header_.cells.end(), is_it) - header_.cells.begin();
    roles_[static_cast<std::size_t>(column)] = static_cast<int>(width_++);
  }
  unfolder_.emplace(names_.size(), last_time_);
  note(input_.name() + " is folded, so its peaks, percentiles and findings are those of its means");
}

bool LogReader::read(Rows& out) {
  if (!unfolder_) return read_as_stored(out);
  for (;;) {
    try {
      if (unfolder_->unfold(out)) return true;
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", input_.name(), error.what()));
    }
    if (!read_as_stored(unfolder_->folded())) return false;
  }
}

bool LogReader::read_as_stored(Rows& out) {
  out.clear();
  while (!is_at_end_ && out.values.size() < most_batch_cells) {
    if (lines_.empty() && out.size() > 0) break;
    if (lines_.empty() && !refill()) {
      is_at_end_ = true;
      read_unended_row(out);
    } else if (!take_plain_row(out)) {
      read_any_row(take_line(), out);
    }
  }
  return out.size() > 0;
}

bool LogReader::refill() {
  lines_ = input_.next_lines();
  if (lines_.empty()) return false;
  const std::string_view before_end = lines_.substr(0, lines_.size() - 1);
  last_line_ = before_end.substr(before_end.rfind('\n') + 1);
  return true;
}

std::string_view LogReader::take_line() {
  const std::string_view line = lines_.substr(0, lines_.find('\n'));
  lines_.remove_prefix(line.size() + 1);
  ++row_;
  return line;
}

/// The quick way, for a row of bare decimals in good order. It takes nothing if the row is any other.
bool LogReader::take_plain_row(Rows& out) {
  if (short_row_) return false;
  const char separator = header_.separator;
  // A digit never ends a run of digits, so it stands for no mark.
  const char mark = decimal_mark_ == 0 || decimal_mark_ == separator ? '0' : decimal_mark_;
  std::array<double, most_log_columns> values;  // NOLINT(*-member-init): each is written before it is read.
  const char* at = lines_.data();
  Time time{};
  for (const int& role : roles_) {
    if (role >= 0) {
      const bool is_negative = *at == '-';
      at += is_negative ? 1 : 0;
      const Digits digits = take_digits(at, mark);
      // With 15 digits both numbers are exact, so their quotient is the nearest double.
      if (digits.whole > 12 || digits.whole + digits.decimals > 15 || (is_negative && digits.whole == 0)) return false;
      const double size = static_cast<double>(static_cast<std::int64_t>(digits.value)) /
                          static_cast<double>(powers_of_ten[digits.decimals]);
      values[static_cast<std::size_t>(role)] = digits.whole == 0 ? missing_value : is_negative ? -size : size;
    } else if (role == times) {
      const Digits digits = take_digits(at, mark);
      if (digits.whole == 0 || digits.whole > 11 || digits.decimals > 6) return false;
      time += std::chrono::microseconds(static_cast<std::int64_t>(digits.value) * powers_of_ten[6 - digits.decimals]);
    } else {
      while (*at != separator && *at != '\n' && *at != '"' && *at != '#') ++at;
    }
    if (&role != &roles_.back() && *at++ != separator) return false;
  }
  at += *at == '\r' ? 1 : 0;
  if (*at != '\n' || time <= last_time_) return false;

  lines_.remove_prefix(static_cast<std::size_t>(at + 1 - lines_.data()));
  ++row_;
  out.times.push_back(last_time_ = time);
  out.values.insert(out.values.end(), values.data(), values.data() + width_);
  return true;
}

void LogReader::read_any_row(std::string_view line, Rows& out) {
  if (is_comment(line) || trim(line) == "\x1A") return;
  std::string_view rest = line.substr(line.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  const std::optional<std::vector<std::string>> record = take_record(rest, header_.separator);
  if (!record) fail("a quotation mark is never closed");
  const std::vector<std::string>& cells = *record;
  const auto is_empty = [](const std::string& cell) { return cell.empty(); };
  const auto used = static_cast<std::size_t>(cells.rend() - std::find_if_not(cells.rbegin(), cells.rend(), is_empty));
  // Parts that were joined each bring their header.
  if (used == 0 || cells == header_.cells) return;
  if (short_row_) {
    row_ = short_row_number_;
    fail(fmt::format("'{}' has too few cells for {} columns", printable(*short_row_), roles_.size()));
  }
  if (used > roles_.size()) fail(fmt::format("there are {} cells under {} columns", used, roles_.size()));
  const auto is_read = [](int role) { return role != skipped; };
  if (cells.size() < roles_.size() && std::any_of(&roles_[cells.size()], roles_.data() + roles_.size(), is_read)) {
    short_row_ = trim(line);
    short_row_number_ = row_;
    return;
  }

  const auto time_at = static_cast<std::size_t>(std::find(roles_.begin(), roles_.end(), times) - roles_.begin());
  out.times.push_back(last_time_ = read_time(cells[time_at], time_at));
  const std::size_t first = out.values.size();
  out.values.resize(first + width_);
  for (std::size_t column = 0; column < roles_.size(); ++column) {
    if (roles_[column] < 0) continue;
    double& value = out.values[first + static_cast<std::size_t>(roles_[column])];
    value = cells[column].empty() ? missing_value : read_number(cells[column], column);
    if (std::fabs(value) >= largest_watts) {
      fail(column, fmt::format("'{}' is beyond the limit of a terawatt", printable(cells[column])));
    }
  }
}

/// A crash tears the last row anywhere, while an editor may only leave out its line end.
void LogReader::read_unended_row(Rows& out) {
  const std::string_view line = trim(input_.unended_line());
  const std::size_t decimals = decimals_at_end(line);
  const bool is_resaved = last_line_.ends_with('\r') || header_.separator != ',' || line.ends_with('"');
  const bool may_be_whole = is_resaved || line.ends_with('\x1A') || is_comment(line) ||
                            (decimals > 0 && decimals >= decimals_at_end(trim(last_line_)));
  ++row_;
  const auto note_dropped = [&](std::uint64_t row, std::string_view why, std::string_view text) {
    note(fmt::format("{}, row {}: the last row {}, and was dropped: {}", input_.name(), row, why, printable(text)),
         unfolder_ ? Event::Cause::missing_bytes : Event::Cause::none);
  };
  if (short_row_ && !line.empty()) read_any_row(line, out);
  if (input_.is_cut_short()) {
    note(fmt::format("{} was cut short after row {}{}", input_.name(), row_ - 1,
                     line.empty() ? "" : ", and a torn row was dropped"),
         Event::Cause::missing_bytes);
  } else if (may_be_whole) {
    const std::size_t rows = out.size();
    read_any_row(line.substr(0, line.find('\x1A')), out);
    if (out.size() > rows && decimals < decimals_at_end(trim(last_line_)) && !line.ends_with('\x1A')) {
      note(fmt::format("{}, row {}: the last row has no line end and may be torn, but was kept: {}", input_.name(),
                       row_, printable(line)));
    }
  } else if (!line.empty()) {
    note_dropped(row_, "has no line end, so it may be torn", line);
  }
  if (short_row_) note_dropped(short_row_number_, "is torn", *short_row_);
}

double LogReader::read_number(const std::string& cell, std::size_t column) {
  const std::optional<double> number = parse_number(with_decimal_point(cell));
  if (!number) fail(column, fmt::format("'{}' is not a number", printable(cell)));
  const std::size_t at = cell.find_first_of(".,");
  if (at == std::string::npos) return *number;
  const char mark = cell[at];
  const char likely_mark = header_.separator == ';' && mark == ',' ? ',' : '.';
  if (may_group_thousands(cell, mark) && mark != (decimal_mark_ != 0 ? decimal_mark_ : likely_mark)) {
    fail(column, fmt::format("'{}' could be a fraction or thousands; use one decimal mark throughout", cell));
  }
  if (decimal_mark_ == 0) decimal_mark_ = mark;
  return *number;
}

Time LogReader::read_time(const std::string& cell, std::size_t column) {
  if (cell.empty()) fail(column, "the time is missing");
  const double seconds = read_number(cell, column);
  if (std::fabs(seconds) >= latest_seconds) fail(column, fmt::format("'{}' is not in Unix seconds", printable(cell)));
  const Time time(std::chrono::microseconds(std::llround(seconds * 1e6)));
  if (time < last_time_) fail(fmt::format("time runs backwards, by {:.6f} s", seconds_between(time, last_time_)));
  if (time == last_time_) {
    fail(fmt::format("the time {} repeats; if a spreadsheet rounded it, save it with six decimals", printable(cell)));
  }
  return time;
}

void LogReader::note(std::string message, Event::Cause cause) const {
  if (sink_) sink_({.cause = cause, .message = std::move(message)});
}

void LogReader::fail(std::string_view problem) const {
  throw InputError(fmt::format("{}, row {}: {}", input_.name(), row_, problem));
}

void LogReader::fail(std::size_t column, std::string_view problem) const {
  throw InputError(
      fmt::format("{}, row {}, column '{}': {}", input_.name(), row_, printable(header_.cells[column]), problem));
}

}  // namespace powermeter
