#include "analysis/experiment/meter_feed.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace powermeter {
namespace {

constexpr std::chrono::seconds least_wait(5);

}  // namespace

MeterFeed::MeterFeed(OpenStream stream, const std::vector<std::size_t>& columns, std::size_t summed_lines,
                     const std::optional<RecorderOptions>& log, EventSink sink)
    : stream_(std::move(stream)),
      sink_(std::move(sink)),
      watch_(stream_.schema),
      columns_(columns),
      rule_({.lines = columns.size(),
             .summed_lines = summed_lines,
             .max_count = stream_.schema.max_count,
             .is_live = true}),
      account_(columns.size()) {
  if (log) recorder_.emplace(stream_.schema, *log, sink_);
  state_.warnings = watch_.lines_by_kind();
}

void MeterFeed::offer_rows(const ProgramLink& link, std::size_t meter, const MeterNames& names) {
  shared_.emplace(link, meter, stream_.schema, columns_, names);
}

void MeterFeed::start(DiskSync* sync) {
  thread_ = std::thread([this, sync] {
    try {
      if (stream_.source->start()) read(sync);
    } catch (const std::exception& error) {
      fail(error);
    }
    const std::lock_guard lock(mutex_);
    state_.has_ended = true;
  });
}

void MeterFeed::stop() {
  stream_.source->stop();
  if (thread_.joinable()) thread_.join();
}

void MeterFeed::read(DiskSync* sync) {
  if (recorder_) recorder_->open(stream_.source->began(), clock_members(stream_.source->clock_link()), sync);
  {
    const std::lock_guard lock(mutex_);
    state_.has_started = true;
  }
  bool is_logging = true;
  for (Rows rows; stream_.source->read(rows);) {
    const Batch batch = rows.view(stream_.schema.width());
    for (const SignalWatch::Oddity& finding : watch_.check(batch, true)) {
      // The figures tell of the other kinds, and only where they matter.
      if (finding.kind == "stuck") sink_({.message = "warning: " + finding.text});
    }
    share(batch);
    keep(batch);
    try {
      if (recorder_ && is_logging) recorder_->write(batch);
    } catch (const Error& error) {
      is_logging = false;
      fail(error);
    }
  }
}

void MeterFeed::log(std::span<const Event> events) try {
  if (!recorder_ || !can_log_events_) return;
  for (const Event& event : events) recorder_->note(event);
  recorder_->flush(stream_.source->now());
} catch (const Error& error) {
  can_log_events_ = false;
  fail(error);
}

void MeterFeed::finish_log() try {
  if (!recorder_) return;
  const State last = state();
  const Totals totals = recorder_->count_losses(stream_.source->totals(), last.failure);
  recorder_->write_summary(stream_.source->now(), totals, last.warnings, last.failure);
} catch (const Error& error) {
  fail(error);
}

void MeterFeed::share(const Batch& batch) try {
  if (!shared_ || sharing_ == Sharing::failed || (sharing_ == Sharing::not_yet && !shared_->is_wanted())) return;
  const Time boot = stream_.source->from_host_time(to_time(clock_.at(Nanos(0))));
  if (std::exchange(sharing_, Sharing::going) == Sharing::not_yet) {
    // The command has begun a moment ago.
    std::unique_lock lock(mutex_);
    const Rows earlier = waiting_;
    lock.unlock();
    shared_->add(earlier.view(batch.columns), boot);
  }
  shared_->add(batch, boot);
} catch (const Error& error) {
  sharing_ = Sharing::failed;
  sink_({.message = std::string("warning: the command's own sections get no more watts: ") + error.what()});
}

void MeterFeed::keep(const Batch& batch) {
  const std::lock_guard lock(mutex_);
  waiting_.append(batch);
  is_last_row_whole_ = std::none_of(columns_.begin(), columns_.end(), [&](std::size_t column) {
    return std::isnan(batch.value(batch.rows() - 1, column));
  });
  state_.rows += batch.rows();
  state_.last_row = batch.times.back();
  state_.warnings = watch_.lines_by_kind();
  if (state_.last_row - waiting_.times.front() > 2 * least_wait) account_until(state_.last_row - least_wait);
}

void MeterFeed::account_until(Time time) {
  const Batch all = waiting_.view(stream_.schema.width());
  const Batch due = first_rows(all, rows_until(all, time));
  account_.add(rule_.add(due, columns_));
  const auto drop = [](auto& cells, auto first) { cells.erase(cells.begin(), cells.begin() + std::ssize(first)); };
  drop(waiting_.times, due.times);
  drop(waiting_.counts, due.counts);
  drop(waiting_.values, due.values);
}

void MeterFeed::fail(const std::exception& error) {
  const std::lock_guard lock(mutex_);
  if (state_.failure.empty()) state_.failure = error.what();
}

MeterFeed::State MeterFeed::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

void MeterFeed::begin_span(EnergyAccount::WindowId window, Time from) {
  const std::lock_guard lock(mutex_);
  account_.begin_span(window, from);
}

void MeterFeed::end_span(EnergyAccount::WindowId window, Time to) {
  const std::lock_guard lock(mutex_);
  account_.end_span(window, to);
}

bool MeterFeed::has_passed(Time end) {
  const std::lock_guard lock(mutex_);
  account_until(Time::max());
  // A slow meter's next four rows are not worth the wait, since they hardly change the period.
  const bool is_slow = period_neighbours * stream_.schema.period() > std::chrono::seconds(2);
  return rule_.settled() >= end || (is_slow && is_last_row_whole_ && state_.last_row >= end);
}

MeterFigures MeterFeed::take(EnergyAccount::WindowId window, double seconds) {
  const std::lock_guard lock(mutex_);
  account_until(Time::max());
  account_.add(rule_.flush());
  return account_.take(window, seconds);
}

std::vector<MeterFigures> MeterFeed::take_late(const std::vector<Sections::Section>& sections) {
  if (!shared_) throw Error("there was no room for their rows");
  return shared_->figures_of(sections);
}

}  // namespace powermeter
