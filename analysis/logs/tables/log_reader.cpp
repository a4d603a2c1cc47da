#include "analysis/logs/tables/log_reader.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/csv_record.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/event_format.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_batch_cells = 32768;
constexpr std::size_t most_devices = 10000;
constexpr auto longest_leap = std::chrono::years(100);

std::size_t decimals_at_end(std::string_view line) {
  const std::size_t mark = line.find_last_not_of("0123456789");
  const bool is_mark =
      mark != std::string_view::npos && (line[mark] == '.' || (line[mark] == ',' && line.find_first_of(";\t|") < mark));
  return is_mark ? line.size() - mark - 1 : 0;
}

}  // namespace

// NOLINTBEGIN(misc-no-recursion): the second look at a file takes no third.

bool LogReader::read(Rows& out) {
  out.clear();
  while (!is_at_end_ && out.values.size() < most_batch_cells) {
    if (lines_.empty() && out.size() > 0) break;
    if (lines_.empty() && !refill()) {
      is_at_end_ = true;
      read_unended_row(out);
      tell_of_tallies();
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
  const std::string_view line = take_row(lines_, header_.separator);
  row_ += 1 + static_cast<std::uint64_t>(std::count(line.begin(), line.end(), '\n'));
  return line;
}

/// The quick way, for a row that looks like the last one and is in good order. It takes nothing if the row is any
/// other.
bool LogReader::take_plain_row(Rows& out) {
  if (!is_parser_taught_ || short_row_ || !parser_.take(lines_, earliest_time(), out, &device_key_)) return false;
  ++row_;
  finish_row(out);
  return true;
}

/// The rows of several devices need not be in order, but tell which of two hours is meant when summer time ends.
Time LogReader::earliest_time() const {
  return has_devices() && last_time_ != Time::min() ? last_time_ - std::chrono::minutes(30) : last_time_;
}

bool LogReader::is_no_row(const TextCells& cells) const {
  if (header_.is_reading && !header_.is_reading(cells)) return true;
  // Parts that were joined each bring their header.
  std::size_t titles = 0;
  for (std::size_t at = 0; at < cells.size(); ++at) {
    const std::string_view content = content_of(cells[at]);
    if (!content.empty() && (at >= header_.titles.size() || header_.is_row || !header_.titles[at].starts_with(content)))
      return false;
    titles += content.empty() ? 0 : 1;
  }
  return titles != 1;
}

void LogReader::read_any_row(std::string_view line, Rows& out) {
  if (is_comment(line) || trim(line) == "\x1A") return;
  if (const std::optional<std::string> label = header_.marker_in ? header_.marker_in(line) : std::nullopt) {
    if (setup_.add_marker && last_time_ != Time::min())
      setup_.add_marker({.type = Event::Type::marker, .time = last_time_, .message = *label});
    return;
  }
  std::optional<TextCells> cells = split_row(line.substr(line.starts_with("\xEF\xBB\xBF") ? 3 : 0), header_.separator);
  if (!cells) fail("a quotation mark is never closed");
  if (is_no_row(*cells)) return;
  const std::vector<int>& roles = parser_.roles;
  const auto is_used = [](std::string_view cell) { return !content_of(cell).empty(); };
  const auto used = static_cast<std::size_t>(cells->rend() - std::find_if(cells->rbegin(), cells->rend(), is_used));
  const auto is_read = [](int role) { return role != RowParser::skipped; };
  const bool is_short =
      std::any_of(roles.begin() + std::min(std::ssize(*cells), std::ssize(roles)), roles.end(), is_read);
  const std::string_view first_cell = content_of(cells->front());
  cells->resize(std::max(cells->size(), roles.size()));

  const std::string text = time_text(*cells);
  // Such as a tool's last words, or a spreadsheet's totals.
  const std::string_view word = is_short || text.empty() ? first_cell : text;
  if (!word.empty() && (std::isalpha(static_cast<unsigned char>(word.front())) != 0 || word.front() == '`') &&
      (is_short || text.find_first_of("0123456789") == std::string::npos) && !WrittenDate::scan(word) &&
      !header_.is_reading)
    return count(text_rows_, trim(line));
  if (short_row_) {
    row_ = short_row_number_;
    fail(fmt::format("'{}' has too few cells for {} columns", printable(*short_row_), roles.size()));
  }
  if (used > roles.size()) fail(fmt::format("there are {} cells under {} columns", used, roles.size()));
  if (is_short) {
    short_row_ = trim(line);
    short_row_number_ = row_;
    return;
  }

  std::optional<Time> time;
  try {
    time = times_.value().read(text, earliest_time(), numbers_);
  } catch (const InputError& error) {
    fail(columns_.time, error.what());
  }
  if (!time)
    fail(columns_.time, text.empty() ? "the time is missing" : fmt::format("'{}' is not a time", printable(text)));
  read_cells(*cells, *time, out);
}

/// It also teaches the parser how such a row looks.
void LogReader::read_cells(const TextCells& cells, Time time, Rows& out) {
  const std::size_t first = out.values.size();
  out.values.resize(first + width_);
  parser_.frames.resize(parser_.roles.size());
  device_key_.clear();
  for (std::size_t column = 0; const int role : parser_.roles) {
    if (role >= 0) out.values[first + static_cast<std::size_t>(role)] = read_value(cells[column], column);
    if (role == RowParser::constant) parser_.frames[column].before = cells[column];
    if (role == RowParser::key) (device_key_ += cells[column]) += '\n';
    ++column;
  }
  is_parser_taught_ = times_.value().teach(parser_, parser_.frames[columns_.time], cells[columns_.time], time) &&
                      !header_.is_reading && !header_.no_value;
  parser_.decimal_mark = numbers_.mark();
  parser_.finish_teaching(columns_.look_like_ours && times_.value().are_unix_seconds() &&
                          decimals_at_end(content_of(cells[columns_.time])) <= 6);

  if (time > last_time_ || has_devices()) {
    out.times.push_back(time);
    return finish_row(out);
  }
  if (!setup_.drops_early_rows) {
    if (!has_had_row(time, std::span(out.values).subspan(first))) {
      fail(time < last_time_
               ? fmt::format("time runs backwards, by {:.6f} s; sort the rows, or give --device-column if they are of "
                             "several devices",
                             seconds_between(time, last_time_))
               : fmt::format("the time {} repeats; if a spreadsheet rounded it, save it with six decimals, and if the "
                             "rows are of several devices, give --device-column",
                             printable(time_text(cells))));
    }
    count(repeated_rows_, time_text(cells));
  }
  out.values.resize(first);
}

double LogReader::read_value(std::string_view cell, std::size_t column) {
  const std::string_view content = content_of(cell);
  if (says_no_value(content)) {
    if (!cell.empty()) parser_.no_value = cell;
    return std::nan("");
  }
  const auto line = static_cast<std::size_t>(parser_.roles[column]);
  const WithUnit amount = split_amount(content);
  const std::string_view usual_unit = line < names_.size() ? std::string_view(columns_.watts[line].unit) : "W";
  const std::optional<int> exponent = power_exponent(amount.unit.empty() ? usual_unit : amount.unit);
  std::optional<double> number;
  try {
    number = exponent ? numbers_.read(amount.text) : std::nullopt;
  } catch (const InputError& error) {
    fail(column, error.what());
  }
  const std::string word = to_lower(content.substr(content.find_first_of("+-") == 0 ? 1 : 0));
  const bool is_spreadsheet_error = word.starts_with('#') && word.find_first_of("!?") != std::string::npos;
  if (is_spreadsheet_error || word == "inf" || word == "infinity" || word == "ovf" || word == "\u221E")
    number = HUGE_VAL;
  if (!number) fail(column, fmt::format("'{}' is not a number", printable(content)));
  if (number == header_.no_value) return std::nan("");

  RowParser::Frame frame = RowParser::Frame::around(cell, amount.text);
  frame.exponent = exponent.value_or(0);
  const double value = frame.scale(*number);
  if (std::fabs(value) <= setup_.options.max_watts || line >= names_.size()) {
    parser_.frames[column] = std::move(frame);
    return value;
  }
  count(impossible_, fmt::format("'{}' in the column '{}'", printable(content), printable(header_.titles[column])));
  return std::nan("");
}

void LogReader::finish_row(Rows& out) {
  const Time time = out.times.back();
  if (last_time_ != Time::min() && time - last_time_ > longest_leap) {
    fail(fmt::format("the time {} is {} years after the row before; correct it, or remove the row",
                     format_seconds(time), std::chrono::floor<std::chrono::years>(time - last_time_).count()));
  }
  last_time_ = time;
  if (!has_devices()) return;
  auto known = device_of_key_.find(device_key_);
  if (known == device_of_key_.end()) {
    std::string name;
    const TextCells parts = split(device_key_, '\n');
    for (std::size_t part = 0, column = 0; column < parser_.roles.size(); ++column) {
      if (parser_.roles[column] != RowParser::key) continue;
      const std::string_view content = content_of(parts[part++]);
      const std::vector<std::string> kind = words_of(header_.tool == "nvidia-smi" ? "gpu" : header_.titles[column]);
      const std::string text = (parse_number(content) && !kind.empty() ? kind.front() : "") + std::string(content);
      const bool leads = column == columns_.devices.front();
      name = name.empty() ? text : fmt::format("{}.{}", leads ? text : name, leads ? name : text);
    }
    const auto place = static_cast<std::size_t>(std::find(devices_.begin(), devices_.end(), name) - devices_.begin());
    if (place == devices_.size()) devices_.push_back(name);
    if (device_of_key_.size() == most_devices) fail("there are more than the limit of 10,000 devices");
    known = device_of_key_.emplace(device_key_, place).first;
  }
  out.values.push_back(static_cast<double>(known->second));
}

/// By a second look at the file, so that no memory is spent on what hardly any log has.
bool LogReader::has_had_row(Time time, std::span<const double> values) {
  constexpr int most_looks = 100;
  if (!setup_.reopen) return false;
  if (!second_look_ || seen_.size() == 0 || seen_.times.front() > time) {
    if (++looks_ > most_looks) return false;
    second_look_ = std::make_unique<LogReader>(
        setup_.reopen(), Setup{.options = setup_.options, .has_events = setup_.has_events, .drops_early_rows = true});
    seen_.clear();
  }
  while (seen_.size() == 0 || seen_.times.back() < time) {
    if (!second_look_->read(seen_)) return false;
  }
  const Batch batch = seen_.view(width_);
  const std::size_t row = rows_until(batch, time);
  return row > 0 && batch.times[row - 1] == time &&
         are_same_values(values, batch.values.subspan((row - 1) * width_, width_));
}

/// A crash tears the last row anywhere, while an editor may only leave out its line end.
void LogReader::read_unended_row(Rows& out) {
  const std::string_view line = trim(input_.unended_line());
  const std::size_t decimals = decimals_at_end(line);
  const auto last_cell_size = [&](std::string_view text) { return text.size() - text.rfind(header_.separator); };
  const bool is_resaved =
      last_line_.ends_with('\r') || header_.separator != ',' || line.ends_with('"') ||
      (!columns_.look_like_ours && !line.empty() && std::isalpha(static_cast<unsigned char>(line.back())) != 0);
  // A line that is fully covered has nothing estimated, so no digit can be missing after that 0.
  const bool may_be_whole =
      is_resaved || (stated_ && line.ends_with(",1,0")) || line.ends_with('\x1A') || is_comment(line) ||
      ((decimals > 0 || (!setup_.has_events && last_cell_size(line) >= last_cell_size(trim(last_line_)))) &&
       decimals >= decimals_at_end(trim(last_line_)));
  ++row_;
  const auto note_dropped = [&](std::uint64_t row, std::string_view why, std::string_view text) {
    const bool is_much = stated_ && stated_->rows != no_column;
    warn(is_much ? "rows_missing" : "log_note",
         fmt::format(", row {}: the last row {}, and was dropped: {}", row, why, printable(text)), is_much);
  };
  if (short_row_ && !line.empty()) read_any_row(line, out);
  if (input_.is_cut_short()) {
    warn("rows_missing",
         fmt::format(" was cut short after row {}{}", row_ - 1, line.empty() ? "" : ", and a torn row was dropped"),
         true);
  } else if (may_be_whole) {
    const std::size_t rows = out.size();
    read_any_row(line.substr(0, line.find('\x1A')), out);
    if (out.size() > rows && decimals < decimals_at_end(trim(last_line_)) && !line.ends_with('\x1A')) {
      warn("log_note", fmt::format(", row {}: the last row has no line end and may be torn, but was kept: {}", row_,
                                   printable(line)));
    }
  } else if (!line.empty()) {
    note_dropped(row_, "has no line end, so it may be torn", line);
  }
  if (short_row_) note_dropped(short_row_number_, "is torn", *short_row_);
}

// NOLINTEND(misc-no-recursion)

void LogReader::count(Tally& tally, std::string_view text) const {
  if (tally.count++ == 0) tally.first = fmt::format("row {}: {}", row_, printable(text, 160));
}

void LogReader::tell_of_tallies() const {
  const auto tell = [&](const Tally& tally, const char* code, std::string_view noun, std::string_view what,
                        bool fails_strict) {
    if (tally.count > 0)
      warn(code,
           fmt::format(" has {} {}, {}in {}", count_of(tally.count, noun), what, tally.count > 1 ? "the first " : "",
                       tally.first),
           fails_strict);
  };
  tell(impossible_, "impossible_value", "value", "that cannot be true, left out", true);
  tell(text_rows_, "log_note", "row", "of text, passed over", false);
  tell(repeated_rows_, "counted_once", "row", "that came before, counted once", false);
}

/// `text` follows the file's name.
void LogReader::warn(const char* code, std::string_view text, bool fails_strict) const {
  if (setup_.warn) setup_.warn({code, input_.name() + std::string(text), fails_strict});
}

void LogReader::fail(std::string_view problem) const {
  throw InputError(fmt::format("{}, row {}: {}", input_.name(), row_, problem));
}

void LogReader::fail(std::size_t column, std::string_view problem) const {
  throw InputError(
      fmt::format("{}, row {}, column '{}': {}", input_.name(), row_, printable(header_.titles[column]), problem));
}

}  // namespace powermeter
