#include "analysis/logs/log_set.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "drivers/core/input.hpp"
#include "drivers/core/text.hpp"
#include "drivers/recording/event_format.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_meters = 256;

bool is_earlier(const Event& a, const Event& b) {
  return a.time < b.time;
}

/// Logs that were written side by side each hold the same markers.
void merge_markers(std::vector<Event>& known, const std::vector<Event>& more) {
  constexpr std::chrono::microseconds slack(500);
  const auto old_size = static_cast<std::ptrdiff_t>(known.size());
  for (const Event& marker : more) {
    const auto old_end = known.begin() + old_size;
    const auto first = std::lower_bound(known.begin(), old_end, Event{.time = marker.time - slack}, is_earlier);
    const auto last = std::upper_bound(first, old_end, Event{.time = marker.time + slack}, is_earlier);
    const auto is_same = [&](const Event& other) {
      return other.message == marker.message && other.edge == marker.edge;
    };
    if (std::none_of(first, last, is_same)) known.push_back(marker);
  }
  std::stable_sort(known.begin(), known.end(), is_earlier);
}

/// One that someone has added, as a spreadsheet's row total.
std::optional<std::size_t> find_sum_column(const Batch& batch, const std::vector<std::size_t>& columns) {
  const auto is_sum = [&](std::size_t candidate) {
    bool has_proof = false;
    for (std::size_t row = 0; row < std::min<std::size_t>(batch.rows(), 100); ++row) {
      double others = 0;
      for (const std::size_t column : columns) others += column == candidate ? 0 : batch.value(row, column);
      if (std::fabs(others - batch.value(row, candidate)) > 0.01) return false;
      has_proof = has_proof || (others > 1 && batch.value(row, candidate) != batch.value(0, candidate));
    }
    return has_proof;
  };
  const auto found = columns.size() > 2 ? std::find_if(columns.begin(), columns.end(), is_sum) : columns.end();
  return found != columns.end() ? std::optional(*found) : std::nullopt;
}

bool are_all_files(const std::vector<LogFiles>& logs) {
  return std::all_of(logs.begin(), logs.end(), [](const LogFiles& log) { return can_read_twice(log.name); });
}

}  // namespace

bool can_read_twice(const std::string& log) {
  std::error_code error;
  return log != "-" && !std::filesystem::is_other(log, error);
}

LogSet::LogSet(const ReportRequest& request) : request_(request) {
  sink_ = [this](const Event& event) {
    if (event.type == Event::Type::notice)
      warn(event.message.substr(event.message.starts_with("warning: ") ? 9 : 0), event.cause != Event::Cause::none);
    if (is_loss(event)) losses.push_back(Loss::of(event));
    if (is_flaw(event)) flaws.push_back(event);
  };
  logs_ = group_logs(request_.logs, sink_);
  for (LogFiles& log : logs_) {
    if (request_.remote.contains(log.name)) log.remote = request_.remote.at(log.name);
    if (log.remote && !log.remote->warning.empty()) warn(log.remote->warning);
  }
  if (request_.remote.empty()) join_logs();
  if (logs_.size() > most_meters)
    throw InputError("there are more than the limit of 256 logs, not counting those that follow one another");
  open_meters();
  choose_limits();
}

std::string LogSet::title() const {
  std::vector<std::string> names;
  for (const LogFiles& log : logs_) names.push_back(log.name == "-" ? "standard input" : log.name);
  if (logs_.size() == 1 && logs_.front().paths.size() > 1)
    names.front() += fmt::format(" ({} files)", logs_.front().paths.size());
  return fmt::format("{}", fmt::join(names, ", "));
}

bool LogSet::can_be_read_twice() const {
  return are_all_files(logs_);
}

void LogSet::show_progress() const {
  if (!request_.on_progress) return;
  std::uint64_t bytes = 0;
  for (const Meter& meter : meters) bytes += meter.source->bytes_read();
  show_progress(bytes);
}

void LogSet::show_progress(std::uint64_t bytes) const {
  if (request_.on_progress && total_bytes_ > 0)
    request_.on_progress(static_cast<double>(bytes) / static_cast<double>(total_bytes_));
}

void LogSet::Meter::refuse_single_row() const {
  throw InputError(fmt::format("{} has only one row, and it takes two to tell its period", source->name()));
}

void LogSet::warn_of_misjudged_holes() {
  warn("the rate of rows changes so much that holes were misjudged; give a file instead of a pipe", true);
}

std::unique_ptr<LogSet> LogSet::reopen_if_misjudged() {
  if (std::none_of(meters.begin(), meters.end(), [](const Meter& meter) { return meter.period.has_value(); }))
    return nullptr;
  if (!can_be_read_twice()) {
    warn_of_misjudged_holes();
    return nullptr;
  }
  auto again = std::make_unique<LogSet>(request_);
  for (std::size_t index = 0; index < meters.size(); ++index) again->meters.at(index).period = meters[index].period;
  return again;
}

void LogSet::check_row_count(const Meter& meter, std::uint64_t rows) {
  if (rows >= meter.rows_written) return;
  warn(fmt::format("{} has {} of the {} that its events count, so it was cut or lacks a part", meter.source->name(),
                   rows, count_of(meter.rows_written, "row")),
       !request_.from && !request_.to);
}

void LogSet::check_limits(const Span& data) const {
  if (limits.from < data.to && limits.to > data.from) return;
  throw InputError(fmt::format("--from and --to leave nothing: the rows run from {} to {}", format_time(data.from),
                               format_time(data.to)));
}

/// The last row, or the first that is not before `enough`.
Time LogSet::find_end(const LogFiles& log, Time enough) const {
  LogSource source(log, request_.calibration, {});
  Time last = source.first_row();
  for (std::optional<Batch> batch; last < enough && (batch = source.read());) {
    last = batch->times.back();
    show_progress(source.bytes_read());
  }
  return last;
}

void LogSet::join_logs() {
  std::error_code error;
  for (const LogFiles& log : logs_) {
    for (const std::string& path : log.paths) {
      if (std::filesystem::is_regular_file(path, error)) total_bytes_ += std::filesystem::file_size(path, error);
    }
  }
  std::map<std::string, std::vector<LogFiles>> groups;
  for (LogFiles& log : std::exchange(logs_, {}))
    groups[request_.kin_of ? request_.kin_of(log.name) : ""].push_back(std::move(log));
  for (auto& [kin, group] : groups) {
    for (LogFiles& log : join_if_consecutive(std::move(group))) logs_.push_back(std::move(log));
  }
}

/// Logs with the same columns and rate that follow one another are one meter's.
std::vector<LogFiles> LogSet::join_if_consecutive(std::vector<LogFiles> logs) const {
  if (logs.size() == 1 || !are_all_files(logs)) return logs;
  std::map<Time, const LogFiles*> by_start;
  std::set<std::vector<std::string>> headers;
  std::set<double> periods;
  for (const LogFiles& log : logs) {
    const LogSource source(log, request_.calibration, {});
    by_start[source.first_row()] = &log;
    std::vector<std::string> names;
    for (const Line& line : source.lines()) names.push_back(line.name);
    headers.insert(names);
    if (source.first_rows().rows() > 1) periods.insert(source.rough_period_seconds());
  }
  if (headers.size() > 1 || by_start.size() < logs.size()) return logs;
  if (!periods.empty() && *periods.rbegin() > 1.5 * *periods.begin()) return logs;
  LogFiles joined{logs.front().name, {}, {}};
  for (const LogFiles* previous = nullptr; const auto& [start, log] : by_start) {
    if (previous != nullptr && find_end(*previous, start) >= start) return logs;
    joined.paths.insert(joined.paths.end(), log->paths.begin(), log->paths.end());
    joined.events.insert(joined.events.end(), log->events.begin(), log->events.end());
    joined.has_chosen_parts = joined.has_chosen_parts || log->has_chosen_parts;
    previous = log;
  }
  return {std::move(joined)};
}

void LogSet::open_meters() {
  if (!request_.events.empty()) {
    if (logs_.size() > 1) throw InputError("--events is for one meter's log; keep each log's events beside it");
    logs_.front().events = {request_.events};
  }
  const std::vector<std::string> names = name_meters(logs_);
  std::vector<std::unique_ptr<LogSource>> sources;
  std::vector<OfferedLines> offer;
  std::vector<LoggedEvents> events(logs_.size());
  for (std::size_t index = 0; index < logs_.size(); ++index) {
    sources.push_back(std::make_unique<LogSource>(logs_[index], request_.calibration, sink_));
    for (const std::string& path : logs_[index].events) {
      if (read_events(std::make_unique<InputStream>(path), events[index], sink_)) continue;
      warn(path + " has no summary: the log is still being written, or its writer was killed");
    }
    if (const std::optional<RemoteLog>& remote = logs_[index].remote; remote && logs_[index].events.empty())
      read_events(remote->events(), events[index], sink_);
    merge_markers(markers, events[index].markers);
    offer.push_back({names[index], sources.back()->lines()});
    for (Line& line : offer.back().lines)
      line.number = events[index].number_of_line.emplace(line.name, line.number).first->second;
  }

  const std::vector<std::vector<std::size_t>> chosen = choose_lines(request_.lines, offer);
  for (std::size_t index = 0; index < logs_.size(); ++index) {
    if (chosen[index].empty()) continue;
    meters.push_back({std::move(sources[index]), chosen[index], {names[index], {}}});
    for (const std::size_t column : chosen[index]) meters.back().chosen.lines.push_back(offer[index].lines[column]);
    if (const auto sum = find_sum_column(meters.back().source->first_rows(), chosen[index])) {
      warn(fmt::format(
          "in {}, '{}' looks like the sum of the other lines, so the total may count them twice; choose with --lines",
          logs_[index].name, printable(offer[index].lines[*sum].name)));
    }
    // A capture tells of its own losses and clipping.
    if (meters.back().source->is_capture()) continue;
    for (const std::string& warning : events[index].warnings) warn(warning);
    if (!logs_[index].has_chosen_parts) meters.back().rows_written = events[index].rows;
    losses.insert(losses.end(), events[index].losses.begin(), events[index].losses.end());
    flaws.insert(flaws.end(), events[index].flaws.begin(), events[index].flaws.end());
    clipped += events[index].clipped;
    if (events[index].clipped == 0) continue;
    warn(fmt::format("the events of {} count {}, somewhere among its lines and rows; their true watts are not known",
                     logs_[index].name, count_of(events[index].clipped, "clipped sample")),
         true);
  }
}

void LogSet::choose_limits() {
  Time first = Time::max();
  for (const Meter& meter : meters) first = std::min(first, meter.source->first_row());
  std::optional<Time> last;
  const auto resolve = [&](const TimeSpec& spec, std::string_view option) {
    if (spec.base == TimeSpec::Base::first_row) return first + spec.offset;
    if (spec.base == TimeSpec::Base::epoch) {
      if (is_near_zero(Time(spec.offset)) && !is_near_zero(first)) {
        throw InputError(
            fmt::format("{0} {1:g} is a Unix time in 1970; for seconds after the first row, write {0} {1:g}s", option,
                        seconds_between({}, Time(spec.offset))));
      }
      return Time(spec.offset);
    }
    if (!can_be_read_twice()) {
      throw InputError(fmt::format("{} counts from the end, which needs a file and not a pipe", option));
    }
    const auto later_end = [&](Time end, const LogFiles& log) { return std::max(end, find_end(log)); };
    if (!last) last = std::accumulate(logs_.begin(), logs_.end(), first, later_end);
    return *last + spec.offset;
  };
  if (request_.from) limits.from = resolve(*request_.from, "--from");
  if (request_.to) limits.to = resolve(*request_.to, "--to");
  if (limits.from >= limits.to) {
    throw InputError(
        fmt::format("--from, {}, is not before --to, {}", format_time(limits.from), format_time(limits.to)));
  }
}

}  // namespace powermeter
