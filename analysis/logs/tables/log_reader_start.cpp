// How `LogReader` learns what a table holds. log_reader.cpp then reads its rows.

#include <algorithm>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/logs/tables/log_reader.hpp"
#include "drivers/base/csv_record.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/csv_formatter.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_log_lines = 256;

}  // namespace

LogReader::LogReader(std::unique_ptr<InputStream> stream, Setup setup)
    : input_(std::move(stream)), setup_(std::move(setup)), last_time_(setup_.after) {
  is_at_end_ = !refill();
  if (is_at_end_ && std::string_view("time,").starts_with(input_.unended_line().substr(0, 5))) return;
  try {
    const std::string_view text = lines_;
    std::optional<TableHeader> header = take_header(lines_, setup_.options);
    if (!header) throw InputError("this is not a log: it has no table of times and power, such as time,cpu_W,gpu_W");
    row_ = static_cast<std::uint64_t>(std::count(text.begin(), text.end() - lines_.size(), '\n'));
    header_ = std::move(*header);
    while (!header_.is_row && header_.titles.back().empty()) header_.titles.pop_back();
    if (header_.titles.size() > 4 * most_log_lines) throw InputError("there are more than the limit of 1,024 columns");
    look_at_first_rows();
    assign_roles();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", input_.name(), error.what()));
  }
  tell_how_it_is_read();
}

/// Each has the content of every column.
std::vector<TextCells> LogReader::first_rows() const {
  // Our own logs need only a glance, and a store has thousands.
  const std::size_t most_cells = setup_.has_events ? 64 : 8192;
  std::vector<TextCells> rows;
  for (std::string_view text = lines_;
       !text.empty() && (rows.size() < 8 || rows.size() * header_.titles.size() < most_cells);) {
    const std::string_view line = take_row(text, header_.separator);
    TextCells cells = split_row(line, header_.separator).value_or(TextCells{});
    if (cells.size() < 2 || is_comment(line) || is_no_row(cells) || (header_.marker_in && header_.marker_in(line)))
      continue;
    std::transform(cells.begin(), cells.end(), cells.begin(), content_of);
    cells.resize(header_.titles.size());
    rows.push_back(std::move(cells));
  }
  return rows;
}

void LogReader::look_at_first_rows() {
  const std::vector<TextCells> rows = first_rows();
  columns_ = TableColumns::of(header_, rows, setup_.options, setup_.has_events);
  if (columns_.watts.size() > most_log_lines) throw InputError("there are more than the limit of 256 lines");
  TextCells values;
  TextCells time_numbers;
  std::vector<std::string> times;
  for (const TextCells& row : rows) {
    for (const TableColumns::Watts& watts : columns_.watts) values.push_back(split_amount(row[watts.column]).text);
    time_numbers.push_back(parse_number(with_decimal_point(std::string(row[columns_.time]))) ? row[columns_.time] : "");
    times.push_back(time_text(row));
  }
  numbers_ = NumberCells(setup_.options.decimal_mark, header_.separator, values, time_numbers);
  TimeCells::Hints hints{split_title(header_.titles[columns_.time]).unit, header_.date_order, columns_.look_like_ours};
  if (!rows.empty() && time_exponent(split_amount(times.front()).unit)) hints.unit = split_amount(times.front()).unit;
  const auto has_six_decimals = [](const std::string& time) { return time.size() > 7 && time[time.size() - 7] == '.'; };
  const bool is_as_we_write =
      !rows.empty() && has_six_decimals(times.front()) && !may_be_serial_day(parse_number(times.front()).value_or(0));
  if (columns_.look_like_ours && hints.unit.empty() && (setup_.has_events || is_as_we_write) &&
      parse_number(times.empty() ? "" : times.front()) < 1e11)
    hints.unit = "s";
  times_.emplace(setup_.options, hints, times, numbers_);

  const auto is_of_nvidia = [](const TableColumns::Watts& watts) { return watts.name.starts_with("power.draw"); };
  if (std::none_of(columns_.watts.begin(), columns_.watts.end(), is_of_nvidia)) return;
  header_.tool = "nvidia-smi";
  if (!has_devices()) refuse_devices_in_turns(times);
}

/// nvidia-smi writes the rows of its GPUs a few milliseconds apart, whether or not it is asked to name them.
void LogReader::refuse_devices_in_turns(std::span<const std::string> times) {
  TimeCells reader = times_.value();
  std::vector<Micros> steps;
  for (std::optional<Time> last; const std::string& text : times) {
    const std::optional<Time> time = reader.read(text, Time::min(), numbers_);
    if (time && last) steps.push_back(*time - *last);
    last = time;
  }
  std::sort(steps.begin(), steps.end());
  if (steps.size() >= 4 && 8 * steps[steps.size() * 2 / 5] < steps[steps.size() * 19 / 20])
    throw InputError(
        "its rows seem to be of several GPUs in turns, and no column says which; add `index` to nvidia-smi's "
        "query, or give --device-column");
}

std::string LogReader::time_text(const TextCells& cells) const {
  const std::string time(content_of(cells[columns_.time]));
  return columns_.day == no_column ? time : fmt::format("{} {}", content_of(cells[columns_.day]), time);
}

void LogReader::assign_roles() {
  std::vector<int> roles(header_.titles.size(), RowParser::skipped);
  roles[columns_.time] = RowParser::times;
  if (columns_.day != no_column) roles[columns_.day] = RowParser::constant;
  for (const std::size_t column : columns_.devices) roles[column] = RowParser::key;
  for (const TableColumns::Watts& watts : columns_.watts) {
    roles[watts.column] = static_cast<int>(names_.size());
    names_.push_back(watts.name);
  }
  if (std::count(roles.begin(), roles.end(), RowParser::times) == 0)
    throw InputError("--device-column: that is the time");
  width_ = names_.size();
  if (!has_devices()) find_stated_columns(roles);
  parser_ = RowParser(std::move(roles), header_.separator);
  parser_.largest = setup_.options.max_watts;
}

void LogReader::find_stated_columns(std::vector<int>& roles) {
  const std::vector<std::string>& titles = header_.titles;
  const auto claim = [&](std::string_view name, std::string_view suffix = {}) {
    const auto is_it = [&](const std::string& cell) {
      const std::string column = without_formula_guard(cell);
      return suffix.empty() ? to_key(column) == name
                            : column.starts_with(name) && to_lower(column.substr(name.size())) == suffix;
    };
    const auto found = std::find_if(titles.begin(), titles.end(), is_it);
    const auto column = static_cast<std::size_t>(found - titles.begin());
    if (found == titles.end() || roles[column] != RowParser::skipped) return no_column;
    if (std::count_if(found, titles.end(), is_it) > 1)
      throw InputError("there are two columns '" + printable(*found) + "'");
    roles[column] = static_cast<int>(width_);
    return width_++;
  };
  StatedColumns stated{claim(folded_seconds_column), claim(folded_rows_column)};
  if ((stated.seconds == no_column) != (stated.rows == no_column))
    throw InputError(fmt::format("a folded log needs one column '{}'",
                                 stated.rows == no_column ? folded_rows_column : folded_seconds_column));
  if (stated.seconds == no_column) stated.seconds = claim(mean_seconds_column);
  if (stated.seconds == no_column) return;
  for (const std::string& name : names_) {
    stated.coverage.push_back(claim(name, coverage_suffix));
    stated.estimated.push_back(claim(name, estimated_suffix));
  }
  if (stated.rows != no_column)
    warn("log_note", " is folded, so its peaks, percentiles and findings are those of its means");
  stated_ = std::move(stated);
}

void LogReader::tell_how_it_is_read() const {
  const auto quoted = [&](std::size_t column) { return "'" + printable(header_.titles[column]) + "'"; };
  if (!columns_.unexplained.empty()) {
    warn("log_note", fmt::format(": '{}' has no unit, and is left out; --watts COLUMN:UNIT takes it in",
                                 printable(join(columns_.unexplained, "', '"), 200)));
  }
  if (const std::string doubt = times_.value().doubt(); !doubt.empty()) warn("date_assumed", ": " + doubt);
  const auto is_as_ours = [&](const TableColumns::Watts& watts) {
    return to_lower(header_.titles[watts.column]).ends_with("_w") && to_lower(watts.unit) == "w";
  };
  if (!setup_.warn || (columns_.look_like_ours && times_.value().are_unix_seconds() && !has_devices() &&
                       std::all_of(columns_.watts.begin(), columns_.watts.end(), is_as_ours)))
    return;
  const auto in_unit = [&](const TableColumns::Watts& watts) { return quoted(watts.column) + " in " + watts.unit; };
  setup_.warn(Warning::note(
      fmt::format("{} is read{}: time from {}{} as {}; power from {}{}", input_.name(),
                  header_.tool.empty() ? "" : " as a log of " + header_.tool,
                  columns_.day == no_column ? "" : quoted(columns_.day) + " and ", quoted(columns_.time),
                  times_.value().describe(), printable(join(columns_.watts, ", ", in_unit), 400),
                  has_devices() ? "; a device for each " + join(columns_.devices, " and ", quoted) : "")));
}

}  // namespace powermeter
