#include "drivers/recording/log_reader.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/text.hpp"
#include "drivers/base/time_span.hpp"
#include "drivers/recording/csv_formatter.hpp"
#include "drivers/recording/event_format.hpp"
#include "drivers/stream/quantities.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_log_lines = 256;
constexpr std::size_t most_batch_cells = 32768;
constexpr std::uint64_t latest_header_row = 100;
constexpr double largest_watts = 1e12;
constexpr double latest_seconds = 1e11;  // Unix milliseconds lie beyond.
constexpr double missing_value = std::numeric_limits<double>::quiet_NaN();

constexpr auto longest_leap = std::chrono::years(100);

std::size_t decimals_at_end(std::string_view line) {
  const std::size_t mark = line.find_last_not_of("0123456789");
  const bool is_mark =
      mark != std::string_view::npos && (line[mark] == '.' || (line[mark] == ',' && line.find_first_of(";\t|") < mark));
  return is_mark ? line.size() - mark - 1 : 0;
}

bool has_unit(std::string_view column, std::string_view unit) {
  return column.size() > unit.size() && to_lower(column).ends_with(unit);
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
  if (header_.cells.size() > 4 * most_log_lines) fail("there are more than the limit of 1,024 columns");
  std::vector<int> roles;
  bool has_counts = false;
  for (const std::string& cell : header_.cells) {
    const std::string column = without_formula_guard(cell);
    int role = to_key(column) == "time" ? RowParser::times : RowParser::skipped;
    if (has_unit(column, "_w") && !is_sum(column)) {
      const std::string name(column.substr(0, column.size() - 2));
      if (std::count(names_.begin(), names_.end(), name) > 0) fail("there are two columns '" + printable(column) + "'");
      role = static_cast<int>(names_.size());
      names_.push_back(name);
    }
    if (role == RowParser::times && std::count(roles.begin(), roles.end(), role) > 0)
      fail("there are two columns 'time'");
    roles.push_back(role);
    has_counts = has_counts || has_unit(column, "_raw");
  }
  if (names_.empty() && has_counts) {
    throw InputError(fmt::format(
        "{} holds raw counts, and joules need watts; log with --calibration, or report on a capture", input_.name()));
  }
  if (names_.empty()) fail("no column is a line's watts, such as cpu_W");
  if (names_.size() > most_log_lines) fail("there are more than the limit of 256 lines");
  width_ = names_.size();
  find_stated_columns(roles);

  std::string unknown;
  for (std::size_t index = 0; index < roles.size(); ++index) {
    const std::string column = without_formula_guard(header_.cells[index]);
    const auto is_its_unit = [&](const QuantityName& name) { return has_unit(column, to_lower(name.suffix)); };
    if (roles[index] == RowParser::skipped && !column.empty() &&
        std::none_of(quantity_names.begin(), quantity_names.end(), is_its_unit))
      unknown += fmt::format("{}'{}'", unknown.empty() ? "" : ", ", printable(column));
  }
  if (!unknown.empty()) note(fmt::format("{}: left out, since only NAME_W is a line: {}", input_.name(), unknown));
  parser_ = RowParser(std::move(roles), header_.separator);
  parser_.decimal_mark = 0;  // Until a number shows it.
  parser_.largest = largest_watts;
}

void LogReader::find_stated_columns(std::vector<int>& roles) {
  const auto claim = [&](std::string_view name, std::string_view suffix = {}) {
    const auto is_it = [&](const std::string& cell) {
      const std::string column = without_formula_guard(cell);
      return suffix.empty() ? to_key(column) == name
                            : column.starts_with(name) && to_lower(column.substr(name.size())) == suffix;
    };
    const auto found = std::find_if(header_.cells.begin(), header_.cells.end(), is_it);
    if (found == header_.cells.end()) return no_column;
    if (std::count_if(found, header_.cells.end(), is_it) > 1) fail("there are two columns '" + printable(*found) + "'");
    roles[static_cast<std::size_t>(found - header_.cells.begin())] = static_cast<int>(width_);
    return width_++;
  };
  StatedColumns stated{claim(folded_seconds_column), claim(folded_rows_column)};
  if ((stated.seconds == no_column) != (stated.rows == no_column))
    fail(fmt::format("a folded log needs one column '{}'",
                     stated.rows == no_column ? folded_rows_column : folded_seconds_column));
  if (stated.seconds == no_column) stated.seconds = claim(mean_seconds_column);
  if (stated.seconds == no_column) return;
  for (const std::string& name : names_) {
    stated.coverage.push_back(claim(name, coverage_suffix));
    stated.estimated.push_back(claim(name, estimated_suffix));
  }
  if (stated.rows != no_column)
    note(input_.name() + " is folded, so its peaks, percentiles and findings are those of its means");
  stated_ = std::move(stated);
}

bool LogReader::read(Rows& out) {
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
  if (short_row_ || !parser_.take(lines_, last_time_, out)) return false;
  ++row_;
  advance_to(out.times.back());
  return true;
}

void LogReader::advance_to(Time time) {
  if (last_time_ != Time::min() && time - last_time_ > longest_leap) {
    fail(fmt::format("the time {} is {} years after the row before; correct it, or remove the row",
                     format_seconds(time), std::chrono::floor<std::chrono::years>(time - last_time_).count()));
  }
  last_time_ = time;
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
    fail(fmt::format("'{}' has too few cells for {} columns", printable(*short_row_), parser_.roles.size()));
  }
  if (used > parser_.roles.size()) fail(fmt::format("there are {} cells under {} columns", used, parser_.roles.size()));
  const auto is_read = [](int role) { return role != RowParser::skipped; };
  if (cells.size() < parser_.roles.size() &&
      std::any_of(&parser_.roles[cells.size()], parser_.roles.data() + parser_.roles.size(), is_read)) {
    short_row_ = trim(line);
    short_row_number_ = row_;
    return;
  }

  const auto time_at = static_cast<std::size_t>(
      std::find(parser_.roles.begin(), parser_.roles.end(), RowParser::times) - parser_.roles.begin());
  advance_to(out.times.emplace_back(read_time(cells[time_at], time_at)));
  const std::size_t first = out.values.size();
  out.values.resize(first + width_);
  for (std::size_t column = 0; column < parser_.roles.size(); ++column) {
    if (parser_.roles[column] < 0) continue;
    double& value = out.values[first + static_cast<std::size_t>(parser_.roles[column])];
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
  // A line that is fully covered has nothing estimated, so no digit can be missing after that 0.
  const bool may_be_whole = is_resaved || (stated_ && line.ends_with(",1,0")) || line.ends_with('\x1A') ||
                            is_comment(line) || (decimals > 0 && decimals >= decimals_at_end(trim(last_line_)));
  ++row_;
  const auto note_dropped = [&](std::uint64_t row, std::string_view why, std::string_view text) {
    note(fmt::format("{}, row {}: the last row {}, and was dropped: {}", input_.name(), row, why, printable(text)),
         stated_ && stated_->rows != no_column ? Event::Cause::missing_bytes : Event::Cause::none);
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
  if (may_group_thousands(cell, mark) && mark != (parser_.decimal_mark != 0 ? parser_.decimal_mark : likely_mark)) {
    fail(column, fmt::format("'{}' could be a fraction or thousands; use one decimal mark throughout", cell));
  }
  if (parser_.decimal_mark == 0) parser_.decimal_mark = mark;
  return *number;
}

Time LogReader::read_time(const std::string& cell, std::size_t column) {
  if (cell.empty()) fail(column, "the time is missing");
  const double seconds = read_number(cell, column);
  if (std::fabs(seconds) >= latest_seconds) fail(column, fmt::format("'{}' is not in Unix seconds", printable(cell)));
  const Time time(to_micros(seconds));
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
