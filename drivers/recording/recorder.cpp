#include "drivers/recording/recorder.hpp"

#include <cmath>
#include <filesystem>
#include <utility>

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/recording/event_reader.hpp"

namespace powermeter {
namespace {

/// A logger that ends during an outage has recorded that so far.
Time end_of_last_outage(const std::string& events_path) {
  constexpr std::uint64_t tail_bytes = 65536;
  Time end = Time::min();
  std::error_code error;
  if (!std::filesystem::is_regular_file(events_path, error)) return end;
  const UniqueFd file = open_input(events_path);
  const std::string tail =
      read_at(file.get(), std::max(file_size(file.get()), tail_bytes) - tail_bytes, tail_bytes, events_path);
  for (const std::string_view line : split(tail, '\n')) {
    try {
      const Event event = parse_event(line).event;
      if (event.cause == Event::Cause::disconnected) end = Loss::of(event).to;
    } catch (const InputError&) {
      // The first and the last may be torn.
    }
  }
  return end;
}

}  // namespace

Recorder::Recorder(const Schema& schema, RecorderOptions options, EventSink sink)
    : schema_(schema), options_(std::move(options)), sink_(std::move(sink)), log_(schema, options_.csv, options_.log) {
  if (!options_.events.empty()) EventLog::check(options_.events, options_.log.if_exists);
}

void Recorder::open(Time began, std::string_view start_members, DiskSync* sync) {
  log_.check_follows(began);
  if (std::string repair = log_.open(sync, sink_); !repair.empty()) sink_({.message = std::move(repair)});
  if (!options_.events.empty()) {
    if (log_.earlier_row()) recorded_until_ = end_of_last_outage(options_.events);
    events_.emplace(options_.events, options_.log.if_exists, sync);
    events_->add(format_start(began, schema_, options_.port, start_members));
    events_->flush();
  }
  last_written_ = began;
  is_open_ = true;
  log_.write_header();
}

void Recorder::write(const Batch& frames, const std::optional<Batch>& means) {
  const std::optional<Time> earlier_row = log_.earlier_row();
  if (earlier_row && frames_written_ == 0 && frames.rows() > 0)
    report_absence(std::max(*earlier_row, recorded_until_), frames.times.front());
  log_.write(means.value_or(frames));
  frames_written_ += frames.rows();
  if (frames.rows() > 0) last_written_ = frames.times.back();
}

void Recorder::report_absence(Time earlier_row, Time first_row) {
  const double seconds = seconds_between(earlier_row, first_row);
  const std::int64_t frames = std::llround(seconds / schema_.period_seconds) - 1;
  if (frames <= 0) return;
  frames_absent_ = static_cast<std::uint64_t>(frames);
  sink_({.type = Event::Type::gap,
         .time = earlier_row,
         .cause = Event::Cause::disconnected,
         .duration = first_row - earlier_row,
         .frames_lost = frames_absent_,
         .message = fmt::format("no logger was running for the {:.1f} s before this one began", seconds)});
}

void Recorder::note(const Event& event) {
  if (event.cause == Event::Cause::log_removed) count_loss(event, removed_);
  if (!options_.events.empty()) unwritten_ += format_event(event);
}

void Recorder::flush(Time now) {
  if (!is_open_) return;
  if (events_) {
    const std::optional<Event> gap = options_.log.starts_again ? events_->start_again_if_lost(now) : std::nullopt;
    if (gap) sink_(*gap);
    events_->add(std::exchange(unwritten_, {}));
    events_->flush();
  }
  if (options_.log.starts_again) log_.check_file();
}

Totals Recorder::count_losses(Totals totals, const std::optional<std::string>& unwritten_reason) {
  // A write that failed halfway has still written some rows.
  const std::uint64_t written = options_.csv.means ? frames_written_.load() : log_.rows_written();
  const std::uint64_t unwritten = totals.frames - totals.rows_dropped - written;
  if (unwritten > 0 && is_open_ && unwritten_reason) {
    const Event gap = unwritten_rows(last_written_, unwritten, *unwritten_reason);
    count_loss(gap, totals);
    note(gap);
  }
  totals.gaps += removed_.gaps + (follows_absence() ? 1 : 0);
  totals.rows_dropped += removed_.rows_dropped;
  totals.frames_lost += frames_absent_;
  return totals;
}

void Recorder::write_summary(Time now, const Totals& totals, const std::map<std::string, int>& warnings,
                             const std::string& error) {
  if (!is_open_ || !events_) return;
  events_->add(std::exchange(unwritten_, {}) +
               format_summary(now, totals, log_.rows_written() - removed_.rows_dropped, warnings, error));
  events_->flush();
}

}  // namespace powermeter
