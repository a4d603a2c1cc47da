#include "analysis/logs/log_report.hpp"

#include <algorithm>
#include <filesystem>
#include <numeric>

#include <fmt/format.h>

#include "analysis/energy/account.hpp"
#include "analysis/energy/line_choice.hpp"
#include "analysis/results/doubts.hpp"
#include "drivers/core/text.hpp"
#include "drivers/recording/event_reader.hpp"

namespace powermeter {
namespace {

constexpr std::size_t most_meters = 256;
constexpr std::uint64_t rows_for_a_period = 100000;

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

class LogPass {
 public:
  using Periods = std::vector<std::chrono::microseconds>;

  /// `periods` are those of an earlier pass, or empty.
  LogPass(const ReportRequest& request, Periods periods) : request_(request), periods_(std::move(periods)) {}

  /// After `run`: whether holes were judged on a period that the later rows overturned.
  [[nodiscard]] bool needs_another_pass() const { return needs_another_pass_; }
  [[nodiscard]] const Periods& periods() const { return periods_; }

  LogReport run() {
    logs_ = group_logs(request_.logs, sink_);
    if (logs_.size() > most_meters) throw InputError("there are more than the limit of 256 logs, not counting parts");
    for (LogFiles& log : logs_) {
      if (request_.remote.contains(log.name)) log.remote = request_.remote.at(log.name);
      if (log.remote && !log.remote->warning.empty()) warn(log.remote->warning);
    }
    if (request_.remote.empty()) join_consecutive_logs();
    open_meters();
    choose_limits();
    choose_windows();
    for (LoggedMeter& meter : meters_) read(meter);
    return finish();
  }

 private:
  struct LoggedMeter {
    std::unique_ptr<LogSource> source;
    std::vector<std::size_t> columns;
    EnergyAccount account;
    std::uint64_t rows_written = 0;  // By its events.
    Span extent{};
  };

  /// The whole comes first, then the sections, then the baseline and its blocks.
  struct Window {
    std::vector<Span> spans;
    std::vector<std::optional<MeterFigures>> meters{};
  };

  void warn(std::string text, bool fails_strict = false) {
    report_.results.warnings.push_back({std::move(text), fails_strict});
  }

  static bool can_read_twice(const LogFiles& log) {
    std::error_code error;
    return log.name != "-" && !std::filesystem::is_other(log.name, error);
  }

  void show_progress(std::uint64_t bytes) const {
    if (request_.on_progress && total_bytes_ > 0)
      request_.on_progress(static_cast<double>(bytes) / static_cast<double>(total_bytes_));
  }

  /// The last row, or the first that is not before `enough`.
  [[nodiscard]] Time find_end(const LogFiles& log, Time enough = Time::max()) const {
    LogSource source(log, request_.calibration, {});
    Time last = source.first_row();
    for (std::optional<Batch> batch; last < enough && (batch = source.read());) {
      last = batch->times.back();
      show_progress(source.bytes_read());
    }
    return last;
  }

  /// Logs with the same columns and rate that follow one another are one meter's.
  void join_consecutive_logs() {
    std::error_code error;
    for (const LogFiles& log : logs_) {
      for (const std::string& path : log.paths) {
        if (std::filesystem::is_regular_file(path, error)) total_bytes_ += std::filesystem::file_size(path, error);
      }
    }
    if (logs_.size() == 1 || !std::all_of(logs_.begin(), logs_.end(), can_read_twice)) return;
    std::map<Time, const LogFiles*> by_start;
    std::set<std::vector<std::string>> headers;
    std::set<double> periods;
    for (const LogFiles& log : logs_) {
      const LogSource source(log, request_.calibration, {});
      by_start[source.first_row()] = &log;
      std::vector<std::string> names;
      for (const Line& line : source.lines()) names.push_back(line.name);
      headers.insert(names);
      if (source.first_rows().rows() > 1) periods.insert(source.rough_period_seconds());
    }
    if (headers.size() > 1 || by_start.size() < logs_.size()) return;
    if (!periods.empty() && *periods.rbegin() > 1.5 * *periods.begin()) return;
    LogFiles joined{logs_.front().name, {}, {}};
    for (const LogFiles* previous = nullptr; const auto& [start, log] : by_start) {
      if (previous != nullptr && find_end(*previous, start) >= start) return;
      joined.paths.insert(joined.paths.end(), log->paths.begin(), log->paths.end());
      joined.events.insert(joined.events.end(), log->events.begin(), log->events.end());
      joined.has_chosen_parts = joined.has_chosen_parts || log->has_chosen_parts;
      previous = log;
    }
    logs_ = {std::move(joined)};
  }

  void open_meters() {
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
      merge_markers(markers_, events[index].markers);
      offer.push_back({names[index], sources.back()->lines()});
      for (Line& line : offer.back().lines)
        line.number = events[index].number_of_line.emplace(line.name, line.number).first->second;
    }

    const std::vector<std::vector<std::size_t>> chosen = choose_lines(request_.lines, offer);
    for (std::size_t index = 0; index < logs_.size(); ++index) {
      if (chosen[index].empty()) continue;
      report_.results.meters.push_back(offer[index].names_of(chosen[index]));
      const int max_count = sources[index]->max_count();
      const auto period = meters_.size() < periods_.size() ? std::optional(periods_[meters_.size()]) : std::nullopt;
      meters_.push_back({std::move(sources[index]), chosen[index], EnergyAccount(chosen[index], max_count, period)});
      if (const auto sum = find_sum_column(meters_.back().source->first_rows(), chosen[index])) {
        warn(fmt::format(
            "in {}, '{}' looks like the sum of the other lines, so the total may count them twice; choose with --lines",
            logs_[index].name, printable(offer[index].lines[*sum].name)));
      }
      // A capture tells of its own losses and clipping.
      if (meters_.back().source->is_capture()) continue;
      for (const std::string& warning : events[index].warnings) warn(warning);
      if (!logs_[index].has_chosen_parts) meters_.back().rows_written = events[index].rows;
      losses_.insert(losses_.end(), events[index].losses.begin(), events[index].losses.end());
      if (events[index].clipped == 0) continue;
      warn(fmt::format("the events of {} count {}, somewhere among its lines and rows; their true watts are not known",
                       logs_[index].name, count_of(events[index].clipped, "clipped sample")),
           true);
    }
  }

  void choose_limits() {
    Time first = Time::max();
    for (const LoggedMeter& meter : meters_) first = std::min(first, meter.source->first_row());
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
      if (!std::all_of(logs_.begin(), logs_.end(), can_read_twice)) {
        throw InputError(fmt::format("{} counts from the end, which needs a file and not a pipe", option));
      }
      const auto later_end = [&](Time end, const LogFiles& log) { return std::max(end, find_end(log)); };
      if (!last) last = std::accumulate(logs_.begin(), logs_.end(), first, later_end);
      return *last + spec.offset;
    };
    if (request_.from) limits_.from = resolve(*request_.from, "--from");
    if (request_.to) limits_.to = resolve(*request_.to, "--to");
    if (limits_.from >= limits_.to) {
      throw InputError(
          fmt::format("--from, {}, is not before --to, {}", format_time(limits_.from), format_time(limits_.to)));
    }
  }

  void choose_windows() {
    windows_.push_back({{limits_}});
    Sections sections;
    for (const Event& marker : markers_) sections.follow(marker);
    sections.missing_ends({});
    for (std::string& text : sections.warnings()) warn(std::move(text));
    for (const Sections::Section& section : sections.all()) {
      std::vector<Span> spans = clip(section.spans, limits_);
      if (spans.empty()) continue;
      report_.timeline.sections.push_back({section.name, {}});
      windows_.push_back({std::move(spans)});
    }
    if (request_.idle) {
      Time from = Time::min();
      double period = 0;
      for (const LoggedMeter& meter : meters_) {
        from = std::max(from, meter.source->first_row());
        period = std::max(period, meter.source->rough_period_seconds());
      }
      const Span idle{from, from + *request_.idle};
      windows_.push_back({{idle}});
      for (const Span& block : Baseline::blocks_of(idle, period)) windows_.push_back({{block}});
    }
    for (Window& window : windows_) window.meters.resize(meters_.size());
  }

  void read(LoggedMeter& meter) {
    const auto index = static_cast<std::size_t>(&meter - meters_.data());
    std::multimap<Time, std::size_t> by_end;
    for (std::size_t id = 0; id < windows_.size(); ++id) {
      for (const Span& span : windows_[id].spans) {
        meter.account.begin_span(id, span.from);
        meter.account.end_span(id, span.to);
      }
      if (id > 0) by_end.emplace(windows_[id].spans.back().to, id);
    }
    Trace* const trace =
        request_.wants_traces ? &report_.timeline.traces.emplace_back(meter.columns, limits_) : nullptr;
    while (const std::optional<Batch> batch = meter.source->read()) {
      meter.account.add(*batch);
      if (trace != nullptr) trace->add(*batch);
      // A section that is over gives its memory back, once there are rows enough to know the period.
      for (; meter.account.rows() > rows_for_a_period && !by_end.empty() &&
             meter.account.has_passed(by_end.begin()->first);
           by_end.erase(by_end.begin())) {
        const std::size_t id = by_end.begin()->second;
        windows_[id].meters[index] = meter.account.take(id, total_seconds(windows_[id].spans));
      }
      show_progress(read_bytes_ + meter.source->bytes_read());
    }
    read_bytes_ += meter.source->bytes_read();
    finish_reading(meter);
    if (trace != nullptr) trace->set_period(meter.account.period());
  }

  void finish_reading(LoggedMeter& meter) {
    if (!meter.account.finish()) {
      needs_another_pass_ = std::all_of(logs_.begin(), logs_.end(), can_read_twice);
      warn("the rate of rows changes so much that holes were misjudged; give a file instead of a pipe", true);
    }
    if (periods_.size() < meters_.size()) periods_.push_back(meter.account.period());
    if (meter.account.rows() < meter.rows_written) {
      warn(fmt::format("{} has {} of the {} that its events count, so it was cut or lacks a part", meter.source->name(),
                       meter.account.rows(), count_of(meter.rows_written, "row")),
           !request_.from && !request_.to);
    }
    const std::optional<Span> extent = meter.account.extent();
    if (!extent)
      throw InputError(fmt::format("{} has only one row, and it takes two to tell its period", meter.source->name()));
    meter.extent = *extent;
  }

  [[nodiscard]] Span whole_span() const {
    Span data{Time::max(), Time::min()};
    for (const LoggedMeter& meter : meters_)
      data = {std::min(data.from, meter.extent.from), std::max(data.to, meter.extent.to)};
    if (limits_.from >= data.to || limits_.to <= data.from) {
      throw InputError(fmt::format("--from and --to leave nothing: the rows run from {} to {}", format_time(data.from),
                                   format_time(data.to)));
    }
    return {request_.from ? limits_.from : data.from, request_.to ? limits_.to : data.to};
  }

  Figures take(std::size_t id, const Span& whole) {
    Window& window = windows_[id];
    if (id == 0) window.spans = {whole};
    if (Span& last = window.spans.back(); last.to == Time::max()) last.to = std::max(last.from, whole.to);
    Figures figures{total_seconds(window.spans), {}, {}};
    for (std::size_t index = 0; std::optional<MeterFigures> & taken : window.meters) {
      figures.meters.push_back(taken ? std::move(*taken) : meters_[index].account.take(id, figures.seconds));
      ++index;
    }
    add_up(figures);
    return figures;
  }

  LogReport finish() {
    Timeline& timeline = report_.timeline;
    Results& results = report_.results;
    const Span whole = timeline.span = whole_span();
    Measurement run{whole, take(0, whole)};
    std::size_t id = 1;
    for (Sections::Section& section : timeline.sections) {
      run.sections.push_back({section.name, windows_[id].spans.size(), take(id, whole)});
      section.spans = std::move(windows_[id++].spans);
    }
    if (request_.idle) {
      const Span span = windows_[id].spans.front();
      Figures idle = take(id++, whole);
      std::vector<Figures> blocks;
      while (id < windows_.size()) blocks.push_back(take(id++, whole));
      results.idle = Baseline::of(span, std::move(idle), blocks);
    }
    std::copy_if(markers_.begin(), markers_.end(), std::back_inserter(run.markers), [&](const Event& marker) {
      return marker.edge == Event::Edge::none && marker.time >= limits_.from && marker.time <= limits_.to;
    });
    for (const Loss& loss : losses_) {
      // With no --to, an outage that the log ends in counts too.
      if (!loss.touches(whole.from, whole.to)) continue;
      run.frames_lost += loss.frames_within(whole.from, limits_.to);
      timeline.gaps.push_back({loss.from, loss.to});
    }
    std::vector<Span> holes;
    for (const LoggedMeter& meter : meters_) {
      for (const Span& hole : clip(meter.account.holes(), whole)) holes.push_back(hole);
    }
    timeline.gaps.insert(timeline.gaps.end(), holes.begin(), holes.end());
    warn_of_holes(holes);

    std::vector<std::string> names;
    for (const LogFiles& log : logs_) names.push_back(log.name == "-" ? "standard input" : log.name);
    if (logs_.size() == 1 && logs_.front().paths.size() > 1)
      names.front() += fmt::format(" ({} files)", logs_.front().paths.size());
    results.series.push_back({fmt::format("{}", fmt::join(names, ", "))});
    results.series.front().runs.push_back(std::move(run));
    results.subtract_idle();
    const bool is_cut = request_.from || request_.to;
    for (Warning& doubt : find_doubts(results, is_cut ? "the window" : "the log", is_cut))
      results.warnings.push_back(std::move(doubt));
    return std::move(report_);
  }

  void warn_of_holes(const std::vector<Span>& holes) {
    const auto is_shorter = [](const Span& a, const Span& b) { return a.to - a.from < b.to - b.from; };
    const auto longest = std::max_element(holes.begin(), holes.end(), is_shorter);
    if (longest == holes.end()) return;
    warn(fmt::format("there is a hole of {:.3f} s from {}{}", seconds_between(longest->from, longest->to),
                     format_time(longest->from), holes.size() > 1 ? ", among others" : ""),
         true);
  }

  const ReportRequest& request_;
  Periods periods_;
  bool needs_another_pass_ = false;
  const EventSink sink_ = [this](const Event& event) {
    if (event.type == Event::Type::notice)
      warn(event.message.substr(event.message.starts_with("warning: ") ? 9 : 0), event.cause != Event::Cause::none);
    if (event.type == Event::Type::gap || event.type == Event::Type::reconnect) losses_.push_back(Loss::of(event));
  };
  std::vector<LogFiles> logs_;
  std::vector<LoggedMeter> meters_;
  std::vector<Event> markers_;
  std::vector<Loss> losses_;
  Span limits_{Time::min(), Time::max()};
  std::vector<Window> windows_;
  std::uint64_t total_bytes_ = 0;
  std::uint64_t read_bytes_ = 0;
  LogReport report_;
};

}  // namespace

LogReport report_on_logs(const ReportRequest& request) {
  LogPass first(request, {});
  LogReport report = first.run();
  return first.needs_another_pass() ? LogPass(request, first.periods()).run() : report;
}

}  // namespace powermeter
