#include "analysis/live/meter_feed.hpp"

#include <algorithm>

namespace powermeter {
namespace {

constexpr std::chrono::seconds least_wait(5);

}  // namespace

MeterFeed::MeterFeed(OpenStream stream, const std::vector<std::size_t>& columns, const std::optional<LogOptions>& log,
                     EventSink sink)
    : stream_(std::move(stream)),
      sink_(std::move(sink)),
      watch_(stream_.setup),
      columns_(columns),
      account_(columns, stream_.setup.device->max_count) {
  if (log) log_.emplace(stream_.setup, CsvOptions{}, *log);
  state_.warnings = watch_.lines_by_kind();
}

void MeterFeed::offer_rows(const ProgramLink& link, std::size_t meter) {
  shared_.emplace(link, meter, columns_, stream_.nominal_period_seconds);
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
  if (log_) {
    log_->open(sync, sink_);
    log_->write_header();
  }
  {
    const std::lock_guard lock(mutex_);
    state_.has_started = true;
  }
  bool is_logging = true;
  for (Rows rows; stream_.source->read(rows);) {
    const Batch batch = rows.view(stream_.setup.lines.size());
    for (const SignalWatch::Finding& finding : watch_.check(batch, true)) {
      // The figures tell of the other kinds, and only where they matter.
      if (finding.kind == "stuck") sink_({.message = "warning: " + finding.text});
    }
    share(batch);
    keep(batch);
    try {
      if (!log_ || !is_logging) continue;
      log_->write(batch);
      const std::lock_guard lock(mutex_);
      state_.last_logged = batch.times.back();
    } catch (const Error& error) {
      is_logging = false;
      fail(error);
    }
  }
  if (log_ && is_logging) log_->check_file();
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
  waiting_.times.insert(waiting_.times.end(), batch.times.begin(), batch.times.end());
  waiting_.counts.insert(waiting_.counts.end(), batch.counts.begin(), batch.counts.end());
  waiting_.values.insert(waiting_.values.end(), batch.values.begin(), batch.values.end());
  state_.rows += batch.rows();
  state_.last_row = batch.times.back();
  state_.warnings = watch_.lines_by_kind();
  if (state_.last_row - waiting_.times.front() > 2 * least_wait) account_until(state_.last_row - least_wait);
}

void MeterFeed::account_until(Time time) {
  const auto rows = std::upper_bound(waiting_.times.begin(), waiting_.times.end(), time) - waiting_.times.begin();
  const Batch due = first_rows(waiting_.view(stream_.setup.lines.size()), static_cast<std::size_t>(rows));
  account_.add(due);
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
  return account_.has_passed(end);
}

MeterFigures MeterFeed::take(EnergyAccount::WindowId window, double seconds) {
  const std::lock_guard lock(mutex_);
  account_until(Time::max());
  return account_.take(window, seconds);
}

std::vector<MeterFigures> MeterFeed::take_late(const std::vector<Sections::Section>& sections) {
  EnergyAccount account(columns_, stream_.setup.device->max_count);
  for (std::size_t window = 1; const Sections::Section& section : sections) {
    for (const Span& span : section.spans) {
      account.begin_span(window, span.from);
      account.end_span(window, span.to);
    }
    ++window;
  }
  if (shared_) shared_->replay(account);
  account.finish();
  std::vector<MeterFigures> figures;
  figures.reserve(sections.size());
  for (const Sections::Section& section : sections)
    figures.push_back(account.take(1 + figures.size(), total_seconds(section.spans)));
  return figures;
}

}  // namespace powermeter
