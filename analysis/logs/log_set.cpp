#include "analysis/logs/log_set.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <powermeter/error.hpp>

#include "analysis/logs/stored_logs.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/event_format.hpp"
#include "drivers/recording/log_paths.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_meters = 256;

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
std::optional<std::size_t> find_sum_column(const Slices& slices) {
  const auto is_sum = [&](std::size_t line) {
    bool has_proof = false;
    for (std::size_t index = 0; index < std::min<std::size_t>(slices.size(), 100); ++index) {
      const double watts = slices[index].watts[line];
      if (!slices[index].total_cover().is_own) continue;
      if (std::fabs(slices[index].total_watts() - 2 * watts) > 0.01) return false;
      has_proof = has_proof || (watts > 1 && watts != slices[0].watts[line]);
    }
    return has_proof;
  };
  for (std::size_t line = 0; line < slices[0].watts.size() && slices[0].watts.size() > 2; ++line) {
    if (is_sum(line)) return line;
  }
  return std::nullopt;
}

/// The logs of one folder of a daemon's store are one meter's, even if its lines were renamed.
bool are_of_one_store(const std::vector<LogFiles>& logs) {
  const std::filesystem::path folder = std::filesystem::path(logs.front().name).parent_path();
  return std::all_of(logs.begin(), logs.end(), [&](const LogFiles& log) {
    const std::filesystem::path path = log.name;
    return path.parent_path() == folder && StoredLog::at(log.name);
  });
}

bool are_all_files(const std::vector<LogFiles>& logs) {
  return std::all_of(logs.begin(), logs.end(), [](const LogFiles& log) { return can_read_twice(log.name); });
}

}  // namespace

LogSet::LogSet(const ReportRequest& request) : request_(request) {
  sink_ = [this](const Event& event) {
    const bool is_cut = event.cause != Event::Cause::none;
    if (event.type == Event::Type::notice) warn({is_cut ? "rows_missing" : "log_note", event.message, is_cut});
    if (is_loss(event)) losses.push_back(Loss::of(event));
    if (is_data_fault(event)) faults.push_back(event);
  };
  warnings = request_.warnings;
  for (const FetchedLog& log : request_.fetched)
    logs_.push_back({.name = log.name, .paths = {log.name}, .events = {}, .lines = log.lines, .fetched = &log});
  if (logs_.empty()) find_logs();
  open_meters();
  choose_limits();
  for (Meter& meter : meters) {
    if (!request_.idle && meter.rows_written == 0) meter.source->skip_stored_logs_outside(limits);
  }
}

void LogSet::find_logs() {
  logs_ = group_logs(request_.logs, sink_);
  for (LogFiles& log : logs_) {
    if (!request_.remote.contains(log.name)) continue;
    const RemoteLog& remote = log.remote.emplace(request_.remote.at(log.name));
    log.paths.resize(remote.parts, log.name);
    log.lines = remote.lines;
    if (!remote.warning.empty()) warn({"meter_down", remote.warning});
  }
  if (request_.remote.empty()) join_logs();
  if (logs_.size() > most_meters)
    throw InputError("there are more than the limit of 256 logs, not counting those that follow one another");
}

Time LogSet::means_until() const {
  Time until = Time::min();
  for (const Meter& meter : meters) until = std::max(until, meter.source->means_until());
  return until;
}

std::string LogSet::title() const {
  if (!request_.fetched.empty()) return request_.logs.front();
  std::vector<std::string> names;
  for (const LogFiles& log : logs_) names.push_back(log.name == "-" ? "standard input" : log.name);
  if (logs_.size() == 1 && logs_.front().paths.size() > 1 && !logs_.front().remote)
    names.front() += fmt::format(" ({} files)", logs_.front().paths.size());
  return fmt::format("{}", fmt::join(names, ", "));
}

const Slices* LogSet::read(Meter& meter) {
  read_bytes_ -= meter.source->bytes_read();
  const Slices* const slices = meter.source->read();
  show_progress(read_bytes_ += meter.source->bytes_read());
  const std::uint64_t rows = meter.source->rows_read();
  if (slices == nullptr && rows < meter.rows_written) {
    warn({"rows_missing",
          fmt::format("{} has {} of the {} that its events count, so it was cut or lacks a part", meter.source->name(),
                      rows, count_of(meter.rows_written, "row")),
          !request_.from && !request_.to});
  }
  return slices;
}

Time LogSet::on_rows(Time outside, const Meter& meter) {
  const Time time = meter.clock.on_rows(outside);
  const auto disagrees = [&](const Meter& other) {
    return std::chrono::abs(other.clock.on_rows(outside) - time) > std::chrono::milliseconds(10);
  };
  const bool is_disputed = std::any_of(meters.begin(), meters.end(), disagrees);
  if ((time != outside || is_disputed) && !has_told_of_step_) {
    has_told_of_step_ = true;
    warn({"clock_step",
          fmt::format("the wall clock was stepped while the rows kept to the old one, so {} is {} in {}{}",
                      format_time(outside), format_time(time), meter.source->name(),
                      is_disputed ? ". The other logs' clocks differ from that" : ""),
          is_disputed});
  }
  return time;
}

void LogSet::show_progress(std::uint64_t bytes) const {
  if (request_.on_progress && total_bytes_ > 0)
    request_.on_progress(static_cast<double>(bytes) / static_cast<double>(total_bytes_));
}

void LogSet::check_limits(const Span& data) const {
  if (limits.from < data.to && limits.to > data.from) return;
  throw InputError(fmt::format("--from and --to leave nothing: the rows run from {} to {}", format_time(data.from),
                               format_time(data.to)));
}

/// The last row, or the first that is not before `enough`.
Time LogSet::find_end(const LogFiles& log, Time enough) const {
  LogFiles ending = log;
  // The newest log of a store may have no row yet.
  if (log.paths.size() > 2 && StoredLog::at(log.paths.back()))
    ending.paths.assign(log.paths.end() - 2, log.paths.end());
  LogSource source(ending, request_.calibration, [](const Event& /*told when it is read*/) {});
  return source.find_end(enough, [&] { show_progress(source.bytes_read()); });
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
    groups[request_.group_of ? request_.group_of(log.name) : ""].push_back(std::move(log));
  for (auto& [key, group] : groups) {
    for (LogFiles& log : join_if_consecutive(std::move(group))) logs_.push_back(std::move(log));
  }
}

/// Logs with the same columns that follow one another are one meter's.
std::vector<LogFiles> LogSet::join_if_consecutive(std::vector<LogFiles> logs) const {
  if (logs.size() == 1 || !are_all_files(logs)) return logs;
  std::map<Time, const LogFiles*> by_start;
  std::map<Time, std::vector<Line>, std::greater<>> newest_lines_first;
  std::set<std::vector<std::string>> headers;
  for (const LogFiles& log : logs) {
    const LogSource source(log, request_.calibration, [](const Event& /*told when it is read*/) {});
    by_start[source.first_row()] = &log;
    std::vector<std::string> names;
    for (const Line& line : source.lines()) names.push_back(line.name);
    headers.insert(names);
    newest_lines_first[source.first_row()] = source.lines();
  }
  if ((headers.size() > 1 && !are_of_one_store(logs)) || by_start.size() < logs.size()) return logs;

  LogFiles joined{logs.front().name, {}, {}};
  for (const LogFiles* previous = nullptr; const auto& [start, log] : by_start) {
    if (previous != nullptr && find_end(*previous, start) >= start) return logs;
    joined.paths.insert(joined.paths.end(), log->paths.begin(), log->paths.end());
    joined.events.insert(joined.events.end(), log->events.begin(), log->events.end());
    joined.has_chosen_parts = joined.has_chosen_parts || log->has_chosen_parts;
    previous = log;
  }
  for (const auto& [start, lines] : newest_lines_first) add_new_columns(joined.lines, lines);
  if (headers.size() > 1)
    std::stable_sort(joined.lines.begin(), joined.lines.end(),
                     [](const Line& a, const Line& b) { return a.number < b.number; });
  return {std::move(joined)};
}

void LogSet::open_meters() {
  if (!request_.events.empty()) {
    if (logs_.size() > 1) throw InputError("--events is for one meter's log; keep each log's events beside it");
    logs_.front().events = {request_.events};
  }
  const std::vector<std::string> names = request_.fetched.empty() ? name_meters(logs_) : std::vector<std::string>();
  std::vector<std::unique_ptr<LogSource>> sources;
  std::vector<OfferedLines> offer;
  std::vector<LoggedEvents> events(logs_.size());
  for (std::size_t index = 0; index < logs_.size(); ++index) {
    sources.push_back(std::make_unique<LogSource>(logs_[index], request_.calibration, sink_));
    for (const std::string& path : logs_[index].events) {
      if (read_events(std::make_unique<InputStream>(path), events[index], sink_)) continue;
      warn({"no_summary", path + " has no summary: the log is still being written, or its writer was killed"});
    }
    if (const std::optional<RemoteLog>& remote = logs_[index].remote; remote && logs_[index].events.empty())
      read_events(remote->events(), events[index], sink_);
    merge_markers(markers, events[index].markers);
    offer.push_back({names.empty() ? logs_[index].name : names[index], sources.back()->lines()});
    for (Line& line : offer.back().lines)
      line.number = events[index].number_of_line.emplace(line.name, line.number).first->second;
  }

  const std::vector<std::vector<std::size_t>> chosen = choose_lines(request_.lines, offer);
  for (std::size_t index = 0; index < logs_.size(); ++index) {
    if (!chosen[index].empty())
      add_meter(std::move(sources[index]), offer[index], chosen[index], logs_[index], events[index]);
  }
}

void LogSet::add_meter(std::unique_ptr<LogSource> source, const OfferedLines& offer,
                       const std::vector<std::size_t>& chosen, const LogFiles& files, const LoggedEvents& events) {
  source->choose(chosen);
  read_bytes_ += source->bytes_read();
  begin_ = std::min(begin_, source->first_slices().span().from);
  Meter& meter = meters.emplace_back(Meter{std::move(source), {offer.meter, {}}});
  for (const std::size_t column : chosen) meter.chosen.lines.push_back(offer.lines[column]);
  // A daemon's times are those of its rows.
  if (!files.remote) meter.clock = events.clock;
  if (const std::optional<std::size_t> sum = find_sum_column(meter.source->first_slices())) {
    warn({"sum_column", fmt::format("in {}, '{}' looks like the sum of the other lines, so the total may count them "
                                    "twice; choose with --lines",
                                    files.name, printable(meter.chosen.lines[*sum].name))});
  }

  // A capture tells of its own losses and clipping.
  if (meter.source->is_capture()) return;
  for (const std::string& warning : events.warnings) warn({"sensor", warning});
  if (!files.has_chosen_parts) meter.rows_written = events.rows;
  losses.insert(losses.end(), events.losses.begin(), events.losses.end());
  faults.insert(faults.end(), events.faults.begin(), events.faults.end());
  clipped += events.clipped;
  if (events.clipped == 0) return;
  warn({"clipped",
        fmt::format("the events of {} count {}, somewhere among its lines and rows; their true watts are not known",
                    files.name, count_of(events.clipped, "clipped sample")),
        true});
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
      return on_rows(Time(spec.offset), meters.front());
    }
    if (!are_all_files(logs_)) {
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
