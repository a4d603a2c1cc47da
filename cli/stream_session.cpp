#include "cli/stream_session.hpp"

#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <thread>

#include <fmt/core.h>

#include "cli/command.hpp"
#include "cli/console.hpp"
#include "cli/stop_signals.hpp"
#include "drivers/recording/marker_channel.hpp"

namespace powermeter::cli {
namespace {

using namespace std::chrono_literals;

// After a signal: how long the writer gets, and how long everything does.
constexpr Nanos writer_grace = 1200ms;
constexpr Nanos total_grace = 1800ms;
// For files that vanish while no row or event comes.
constexpr Nanos between_file_checks = 4s;

double total_watts_of_last_row(const Batch& batch, const Setup& setup) {
  double watts = 0;
  for (std::size_t column = 0; column < batch.columns && !batch.values.empty(); ++column) {
    const double value = batch.value(batch.rows() - 1, column);
    if (setup.lines[column].quantity == Quantity::watts && !std::isnan(value)) watts += value;
  }
  return watts;
}

}  // namespace

StreamSession::StreamSession(Options source, const StreamExtras& extras, SessionOptions options)
    : options_(std::move(options)) {
  // Opening may have to wait for a meter, and nobody collects mail until it is done.
  source.on_event = [this](const Event& event) {
    if (event.cause == Event::Cause::log_removed) return report_loss(event);
    is_open_ ? mailbox_.post(event) : say(event.message);
  };
  stream_ = open_stream(source, extras);
  is_open_ = true;
  if (options_.csv.sum && stream_.setup.lines.front().quantity != Quantity::watts)
    throw InputError("--sum needs W among the --quantities");
  if (!stream_.setup.has_values()) {
    if (options_.csv.sum) throw InputError("--sum needs watts, so give --calibration a table with a row for each line");
    needs_calibration_advice_ = !std::exchange(options_.csv.raw, true);
  }
  if (options_.every && to_seconds(*options_.every) < 0.999 * stream_.nominal_period_seconds) {
    throw InputError(
        fmt::format("--every is shorter than the {:.6g} s between frames", stream_.nominal_period_seconds));
  }
  options_.csv.means = options_.every.has_value();
  if (options_.every) averager_.emplace(stream_.setup.lines.size(), *options_.every, options_.csv.raw);
  watch_.emplace(stream_.setup);
  progress_.warnings = watch_->lines_by_kind();
  log_.emplace(stream_.setup, options_.csv, options_.log);
  if (!options_.events.empty()) EventLog::check(options_.events, options_.log.if_exists);
}

int StreamSession::run() {
  Flag is_over;
  const StopSignals signals([&] {
    signalled_at_ = boot_time();
    stream_.source->stop();
    mailbox_.ring();
    // Even a hung disk or terminal must not keep us.
    if (is_over.sleep(total_grace)) std::_Exit(status_if_cut_short_);
  });
  if (stream_.is_live) sync_ = std::make_unique<DiskSync>();
  std::optional<MarkerListener> markers;
  try {
    if (stream_.is_live && !options_.events.empty()) {
      markers.emplace(
          marker_channels().back(),
          [this](Event marker) {
            marker.time = stream_.source->from_host_time(marker.time);
            mailbox_.post(marker);
          },
          [this] {
            if (!stream_.source->mark()) mailbox_.post({.message = std::string(no_hardware_marker)});
          });
    }
  } catch (const Error& error) {
    say(fmt::format("warning: markers will not be logged: {}", error.what()));
  }

  std::thread writer([this] { write_rows(); });
  const bool has_writer_ended = supervise();
  markers.reset();
  const int status = finish(has_writer_ended);
  if (!has_writer_ended) std::_Exit(status);
  writer.join();
  is_over.raise();
  return status;
}

void StreamSession::write_rows() noexcept {
  Rows rows;
  bool has_started = false;
  try {
    has_started = stream_.source->start();
    if (has_started) {
      log_->check_follows(stream_.source->began());
      if (needs_calibration_advice_) mailbox_.post({.message = std::string(calibration_advice)});
      mailbox_.post({.message = log_->open(sync_.get(), [this](const Event& gap) { report_loss(gap); })});
      if (!options_.events.empty()) {
        events_.emplace(options_.events, options_.log.if_exists, sync_.get());
        events_->add(format_start(stream_.source->began(), stream_.setup, options_.port, stream_.source->clock_link()));
      }
      {
        const std::lock_guard lock(mutex_);
        progress_.has_opened = true;
      }
      mailbox_.ring();
      log_->write_header();
    }
    // The last mean is owed even if the source fails.
    std::exception_ptr source_failure;
    const auto read = [&] {
      try {
        return stream_.source->read(rows);
      } catch (const Error&) {
        source_failure = std::current_exception();
        return false;
      }
    };
    while (has_started && read()) write(rows.view(stream_.setup.lines.size()));
    if (averager_ && has_started) write_means(averager_->finish(stream_.setup.limits.duration));
    if (const std::string lone = watch_->describe_lone_values(); !lone.empty())
      mailbox_.post({.message = "warning: the stream has " + lone});
    if (source_failure) std::rethrow_exception(source_failure);
  } catch (const std::exception& error) {
    fail(error);
  }
  try {
    // Its totals are final, and its meter stopped, only once the source has ended.
    while (has_started && stream_.source->read(rows)) {
    }
  } catch (const std::exception& error) {
    fail(error);
  }
  writer_ended_.raise();
}

void StreamSession::write(const Batch& batch) {
  const std::uint64_t clipped = stream_.source->totals().clipped;
  // Only a file's totals are in step with its batches, and only there is the search worth saving.
  const bool may_clip = std::exchange(clipped_, clipped) != clipped || stream_.is_live;
  if (log_->earlier_row() && !progress().first_row) report_absence(*log_->earlier_row(), batch.times.front());
  for (const auto& finding : watch_->check(batch, may_clip)) mailbox_.post({.message = "warning: " + finding.text});
  {
    const std::lock_guard lock(mutex_);
    if (!progress_.first_row) progress_.first_row = batch.times.front();
    progress_.warnings = watch_->lines_by_kind();
  }
  averager_ ? write_means(averager_->add(batch)) : log_->write(batch);

  const std::lock_guard lock(mutex_);
  progress_.frames_written += batch.rows();
  progress_.last_row = batch.times.back();
  progress_.watts = total_watts_of_last_row(batch, stream_.setup);
}

void StreamSession::report_absence(Time earlier_row, Time first_row) {
  const double seconds = seconds_between(earlier_row, first_row);
  const std::int64_t frames = std::llround(seconds / stream_.nominal_period_seconds) - 1;
  if (frames <= 0) return;
  report_loss({.type = Event::Type::gap,
               .time = earlier_row,
               .cause = Event::Cause::disconnected,
               .duration = first_row - earlier_row,
               .frames_lost = static_cast<std::uint64_t>(frames),
               .message = fmt::format("no logger was running for the {:.1f} s since the log's last row", seconds)});
  const std::lock_guard lock(mutex_);
  progress_.gaps_before_start = 1;
}

void StreamSession::report_loss(const Event& gap) {
  mailbox_.post(gap);
  const std::lock_guard lock(mutex_);
  progress_.log_gaps.push_back(gap);
}

void StreamSession::write_means(Batch means) {
  if (options_.most_means && log_->rows_written() + means.rows() >= *options_.most_means) {
    means.times = means.times.first(*options_.most_means - log_->rows_written());
    stream_.source->stop();
  }
  log_->write(means);
}

void StreamSession::fail(const std::exception& error) {
  stream_.source->stop();
  const std::lock_guard lock(mutex_);
  if (progress_.error_status != 0 || progress_.is_output_closed) return;
  progress_.is_output_closed = dynamic_cast<const OutputClosed*>(&error) != nullptr;
  if (progress_.is_output_closed) return;
  progress_.error = error.what();
  progress_.error_status = dynamic_cast<const InputError*>(&error) != nullptr ? bad_usage : failure;
}

/// Returns false if the writer is stuck and has to be left behind.
bool StreamSession::supervise() {
  // Rows that go to the terminal, or through a pipe that may end there, would be garbled by a status line.
  const bool shows_status =
      ::isatty(STDERR_FILENO) != 0 && (!options_.log.path.empty() || is_regular_file(STDOUT_FILENO));
  const Nanos began = boot_time();
  for (;;) {
    const Nanos signalled_at = signalled_at_;
    const Nanos timeout = signalled_at != 0ns ? signalled_at + writer_grace - boot_time()
                          : shows_status      ? 1s
                                              : between_file_checks;
    if (timeout <= 0ns) return false;
    const Flag::Woken woken = writer_ended_.wait(mailbox_.fd(), POLLIN, timeout);
    if (woken == Flag::Woken::by_flag) return true;
    check_files();
    handle_events();
    if (const Progress now = progress(); shows_status && now.first_row) {
      const StreamFigures figures{stream_.source->totals(), now.frames_written,
                                  to_seconds(now.last_row - *now.first_row)};
      show_status(status_line(to_seconds(boot_time() - began), figures,
                              stream_.setup.has_watts() ? std::optional(now.watts) : std::nullopt));
    }
    // A burst of gaps must not become a burst of wake-ups.
    if (woken == Flag::Woken::by_descriptor && !writer_ended_.sleep(stream_.is_live ? 50ms : 10ms)) return true;
  }
}

void StreamSession::check_files() try {
  if (!progress().has_opened) return;
  log_->check_file();
  if (const auto gap = events_ ? events_->start_again_if_lost(stream_.source->now()) : std::nullopt) report_loss(*gap);
} catch (const Error& error) {
  fail(error);
}

void StreamSession::handle_events() {
  mailbox_.collect(mail_);
  for (const Event& event : mail_) {
    if (const std::string message = messages_.describe(event); !message.empty()) say(message);
  }
  if (options_.events.empty()) return;
  if (!progress().has_opened) {
    unlogged_.insert(unlogged_.end(), mail_.begin(), mail_.end());
    return;
  }
  for (const Event& event : std::exchange(unlogged_, {})) events_->add(format_event(event));
  for (const Event& event : mail_) events_->add(format_event(event));
  try {
    events_->flush();
  } catch (const Error& error) {
    fail(error);
  }
}

int StreamSession::finish(bool has_writer_ended) {
  check_files();
  Progress last = progress();
  Totals totals = stream_.source->totals();
  const std::uint64_t written = averager_ ? last.frames_written : log_->rows_written();
  const std::uint64_t unwritten = totals.frames - totals.rows_dropped - written;
  // A reader that closes its pipe has had all that it wanted.
  if (unwritten > 0 && last.has_opened && !last.is_output_closed) {
    const Event gap =
        unwritten_rows(last.frames_written > 0 ? last.last_row : stream_.source->began(), unwritten,
                       has_writer_ended ? last.error : "the output was blocked when the stream was stopped");
    count_loss(gap, totals);
    mailbox_.post(gap);
  }
  const std::uint64_t rows_logged = log_->rows_written() - count_losses(last.log_gaps, totals);
  handle_events();

  const auto status = [&] {
    const bool has_lost =
        totals.gaps > last.gaps_before_start || totals.impossible_values > 0 || totals.line_errors > 0;
    return options_.strict && has_lost && last.error_status != bad_usage ? int{loss} : last.error_status;
  };
  try {
    last = progress();
    if (last.has_opened && events_) {
      events_->add(format_summary(stream_.source->now(), totals, rows_logged, last.warnings, last.error));
      events_->flush();
    }
    status_if_cut_short_ = status();
    if (sync_) sync_->close();
  } catch (const Error& error) {
    fail(error);
    last = progress();
  }

  show_status({});
  if (last.has_opened && last.error_status != bad_usage && (!last.is_output_closed || totals.gaps > 0)) {
    const double seconds = last.first_row ? to_seconds(last.last_row - *last.first_row) : 0;
    say(summary_line({totals, last.frames_written, seconds, stream_.setup.device->max_count == 0}, last.warnings));
  }
  if (!last.error.empty()) say("error: " + last.error);
  return status();
}

StreamSession::Progress StreamSession::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

}  // namespace powermeter::cli
