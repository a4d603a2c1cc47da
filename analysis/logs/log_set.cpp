#include "analysis/logs/log_set.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <powermeter/error.hpp>

#include "analysis/logs/join_logs.hpp"
#include "analysis/logs/stored_logs.hpp"
#include "analysis/logs/sum_columns.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/recording/event_format.hpp"
#include "drivers/recording/log_paths.hpp"

namespace powermeter {
namespace {

constexpr std::ptrdiff_t most_meters = 256;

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

bool are_all_files(const std::vector<LogFiles>& logs) {
  return std::all_of(logs.begin(), logs.end(), [](const LogFiles& log) { return can_read_twice(log.name); });
}

}  // namespace

LogSet::LogSet(const ReportRequest& request) : request_(request) {
  listener_.warn = [this](Warning warning) { warn(std::move(warning)); };
  listener_.on_event = [this](const Event& event) {
    if (event.type == Event::Type::marker && !event.is_hardware)
      markers.insert(std::upper_bound(markers.begin(), markers.end(), event, is_earlier), event);
    const bool is_cut = event.cause != Event::Cause::none;
    if (event.type == Event::Type::notice) warn({is_cut ? "rows_missing" : "log_note", event.message, is_cut});
    if (is_loss(event)) add_loss(Loss::of(event));
    if (is_data_fault(event)) add_fault(event);
  };
  warnings = request_.warnings;
  for (const FetchedLog& log : request_.fetched)
    logs_.push_back({.name = log.name, .paths = {log.name}, .events = {}, .fetched = {{log.name, log}}});
  if (logs_.empty()) find_logs();
  open_meters();
  choose_limits();
  for (Meter& meter : meters) {
    if (!request_.idle && meter.rows_written == 0) meter.source->skip_stored_logs_outside(limits);
  }
}

void LogSet::find_logs() {
  logs_ = group_logs(request_.logs, listener_.warn);
  for (LogFiles& log : logs_) {
    if (!request_.remote.contains(log.name)) continue;
    const RemoteLog& remote = log.remote.emplace(request_.remote.at(log.name));
    log.paths.resize(remote.parts, log.name);
    log.lines = remote.lines;
    if (!remote.warning.empty()) warn({"meter_down", remote.warning});
  }
  std::error_code error;
  for (const LogFiles& log : logs_) {
    for (const std::string& path : log.paths) {
      if (std::filesystem::is_regular_file(path, error)) total_bytes_ += std::filesystem::file_size(path, error);
    }
  }
  const bool can_join = request_.remote.empty() && are_all_files(logs_);
  split_tables();
  if (can_join) join_consecutive_logs();
  if (std::count_if(logs_.begin(), logs_.end(), [](const LogFiles& log) { return log.device.empty(); }) > most_meters)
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
  for (const LogFiles& log : logs_) {
    const std::string& file = log.device.empty() ? log.name : log.table;
    const std::string name = file == "-" ? "standard input" : file;
    if (names.empty() || names.back() != name) names.push_back(name);
  }
  if (logs_.size() == 1 && logs_.front().paths.size() > 1 && !logs_.front().remote)
    names.front() += fmt::format(" ({} files)", logs_.front().paths.size());
  return fmt::format("{}", fmt::join(names, ", "));
}

const Slices* LogSet::read(Meter& meter) {
  log_in_hand_ = meter.log;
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
  LogSource source(ending, request_.reading);
  return source.find_end(enough, [&] { show_progress(source.bytes_read()); });
}

/// Puts a log for each device in place of a table of several.
void LogSet::split_tables() {
  for (LogFiles& log : std::exchange(logs_, {})) {
    std::unique_ptr<LogSource> source;
    if (log.paths.size() == 1 && !log.remote && !StoredLog::at(log.name)) {
      // A capture tells of its gaps when it is read in earnest.
      const EventSink on_event = can_read_twice(log.name) ? [](const Event& /*not yet*/) {} : listener_.on_event;
      source = std::make_unique<LogSource>(log, request_.reading, LogSource::Listener{listener_.warn, on_event});
    }
    for (FetchedLog& device : source ? std::span(source->devices) : std::span<FetchedLog>()) {
      const std::string name = log.name + ":" + device.name;
      logs_.push_back({.name = name,
                       .paths = {name},
                       .events = log.events,
                       .fetched = {{name, device}},
                       .device = device.name,
                       .table = log.name});
    }
    if (source && !source->devices.empty()) continue;
    if (!can_read_twice(log.name)) pipes_[log.name] = std::move(source);
    logs_.push_back(std::move(log));
  }
}

/// Logs of different nodes are never one meter's. With jobs, neither are those of different folders.
void LogSet::join_consecutive_logs() {
  std::vector<std::string> paths;
  for (const LogFiles& log : logs_) paths.push_back(log.name);
  const NodeNames nodes({}, paths, request_.overlap.nodes);
  std::map<std::string, std::size_t> place_of_group;
  std::vector<std::vector<LogFiles>> groups;
  for (LogFiles& log : std::exchange(logs_, {})) {
    const std::string folder = request_.overlap.nodes ? log.name.substr(0, log.name.rfind('/') + 1) : "";
    const std::string node = nodes.node_of({}, log.name);
    const std::size_t place =
        place_of_group.emplace(node + "\n" + (node.empty() ? "" : folder), groups.size()).first->second;
    groups.resize(place_of_group.size());
    groups[place].push_back(std::move(log));
  }
  for (std::vector<LogFiles>& group : groups) {
    for (LogFiles& log :
         join_logs(std::move(group), {request_.reading, request_.overlap.are_all_apart, listener_.warn}))
      logs_.push_back(std::move(log));
  }
}

void LogSet::open_meters() {
  if (!request_.events.empty()) {
    const auto is_of_first = [&](const LogFiles& log) {
      return &log == logs_.data() || (!log.table.empty() && log.table == logs_.front().table);
    };
    if (!std::all_of(logs_.begin(), logs_.end(), is_of_first))
      throw InputError("--events is for one meter's log; keep each log's events beside it");
    logs_.front().events = {request_.events};
  }
  const std::vector<std::string> names = request_.fetched.empty() ? name_meters(logs_) : std::vector<std::string>();
  std::vector<std::unique_ptr<LogSource>> sources;
  std::vector<OfferedLines> offer;
  std::vector<LoggedEvents> events(logs_.size());
  for (std::size_t index = 0; index < logs_.size(); ++index) {
    log_in_hand_ = index;
    const LogFiles& log = logs_[index];
    std::unique_ptr<LogSource>& source = sources.emplace_back(std::move(pipes_[log.name]));
    if (!source) source = std::make_unique<LogSource>(log, request_.reading, listener_);
    for (const std::string& path : log.events) {
      if (read_events(std::make_unique<InputStream>(path), events[index], listener_.on_event)) continue;
      warn({"no_summary", path + " has no summary: the log is still being written, or its writer was killed"});
    }
    if (log.remote && log.events.empty()) read_events(log.remote->events(), events[index], listener_.on_event);
    merge_markers(markers, events[index].markers);
    const std::string node = log.remote                 ? log.remote->host
                             : request_.fetched.empty() ? ""
                                                        : request_.fetched[index].node;
    offer.push_back({names.empty() ? log.name : names[index], source->lines(),
                     log.device.empty() ? log.name : log.table, log.name, node, log.device,
                     reach_of(source->is_capture() ? source->captured_device() : events[index].device)});
    for (Line& line : offer.back().lines) {
      if (const auto known = events[index].number_of_line.find(line.name); known != events[index].number_of_line.end())
        line.number = known->second;
    }
  }

  std::vector<std::vector<std::size_t>> chosen = choose_lines(request_.lines, offer);
  Overlap overlap =
      find_overlap(offer, chosen, request_.overlap, [&](std::size_t index, const std::vector<std::size_t>& columns) {
        return find_sums(index, *sources[index], columns, events[index]);
      });
  for (Warning& warning : overlap.warnings) warn(std::move(warning));
  for (std::size_t index = 0; index < logs_.size(); ++index) {
    if (chosen[index].empty()) continue;
    Meter& meter = meters.emplace_back(
        Meter{std::move(sources[index]), {offer[index].meter, {}}, std::move(overlap.meters[index])});
    meter.log = log_in_hand_ = index;
    for (const std::size_t column : chosen[index]) meter.chosen.lines.push_back(offer[index].lines[column]);
    meter.source->choose(chosen[index], meter.names.summed_lines());
    read_bytes_ += meter.source->bytes_read();
    begin_ = std::min(begin_, meter.source->first_slices().span().from);
    add_events(logs_[index], events[index]);
  }
}

/// The first rows give suspects. A file is then read through to be sure, and a pipe is watched as it goes.
std::vector<std::size_t> LogSet::find_sums(std::size_t log, LogSource& source, const std::vector<std::size_t>& columns,
                                           const LoggedEvents& events) {
  const LogFiles& files = logs_[log];
  std::vector<std::size_t> suspects = columns;
  // A meter's own lines are no sums.
  std::erase_if(suspects,
                [&](std::size_t column) { return events.number_of_line.contains(source.lines()[column].name); });
  if (source.is_capture() || files.remote || StoredLog::at(files.paths.front())) return {};
  std::vector<SumColumn> sums = find_sum_columns(source.rows(), columns, suspects);
  const auto name_of = [lines = source.lines()](std::size_t column) {
    return "'" + printable(lines[column].name) + "'";
  };
  if (!sums.empty() && can_read_twice(files.name)) {
    LogSource rest(files, request_.reading);
    rest.inspect = [&](const Batch& rows) {
      std::erase_if(sums, [&](const SumColumn& sum) {
        const std::optional<Time> time = sum.find_exception(rows);
        if (time)
          warn({"sum_column",
                fmt::format("in {}, {} is the sum of other lines at first, but not at {}, so it counts as a line; if "
                            "it is none, choose with --lines",
                            files.name, name_of(sum.column), format_time(*time)),
                true});
        return time.has_value();
      });
    };
    rest.find_end(Time::max());
  } else if (!sums.empty()) {
    source.inspect = [sums, name_of](const Batch& rows) {
      for (const SumColumn& sum : sums) {
        if (sum.find_exception(rows))
          throw InputError(name_of(sum.column) +
                           " is the sum of other lines only at first; choose with --lines, or give a file");
      }
    };
  }
  std::vector<std::size_t> found;
  for (const SumColumn& sum : sums) {
    warn({"sum_column", fmt::format("in {}, {} is the sum of {} in every row, so it counts once", files.name,
                                    name_of(sum.column), printable(join(sum.terms, " + ", name_of), 200))});
    found.push_back(sum.column);
  }
  return found;
}

void LogSet::add_events(const LogFiles& files, const LoggedEvents& events) {
  Meter& meter = meters.back();
  meter.start_event = events.start;
  // A daemon's times are those of its rows.
  if (!files.remote) meter.clock = events.clock;
  // A capture tells of its own losses and clipping.
  if (meter.source->is_capture()) return;
  for (const std::string& warning : events.warnings) warn({"sensor", warning});
  if (!files.has_chosen_parts) meter.rows_written = events.rows;
  for (const Loss& loss : events.losses) add_loss(loss);
  for (const Event& fault : events.faults) add_fault(fault);
  clipped += events.clipped;
  if (events.clipped == 0) return;
  warn({"clipped",
        fmt::format("the events of {} count {}, somewhere among its lines and rows; their true watts are not known",
                    files.name, count_of(events.clipped, "clipped sample")),
        true});
}

void LogSet::add_loss(const Loss& loss) {
  losses.push_back(loss);
  losses_by_log[log_in_hand_].push_back(loss);
}

void LogSet::add_fault(const Event& fault) {
  faults.push_back(fault);
  faults_by_log[log_in_hand_].push_back(fault);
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

std::vector<Sections::Section> LogSet::sections() {
  Sections paired;
  for (const Event& marker : markers) paired.follow(marker);
  paired.missing_ends({});
  for (Warning& warning : paired.warnings()) warn(std::move(warning));
  return paired.all();
}

}  // namespace powermeter
