#include "cli/stream_session.hpp"

#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <thread>
#include <utility>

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

double total_watts_of_last_row(const Batch& batch, const Schema& schema) {
  double watts = 0;
  for (const std::size_t column : summed_columns(schema.columns)) {
    const double value = batch.values.empty() ? 0 : batch.value(batch.rows() - 1, column);
    if (!std::isnan(value)) watts += value;
  }
  return watts;
}

}  // namespace

StreamSession::StreamSession(Options source, const StreamExtras& extras, SessionOptions options)
    : options_(std::move(options)) {
  // Opening may have to wait for a meter, and nobody collects mail until it is done.
  source.on_event = [this](const Event& event) { is_open_ ? mailbox_.post(event) : say(event.message); };
  stream_ = open_stream(source, extras);
  is_open_ = true;
  if (options_.csv.sum && stream_.schema.columns.front().quantity != Quantity::watts)
    throw InputError("--sum needs W among the --quantities");
  if (!stream_.schema.has_values) {
    if (options_.csv.sum) throw InputError("--sum needs watts, so give --calibration a table with a row for each line");
    needs_calibration_advice_ = !std::exchange(options_.csv.raw, true);
  }
  options_.csv.means = options_.csv.covers = options_.every.has_value();
  if (options_.every)
    averager_.emplace(stream_.schema, checked_interval(stream_.schema, *options_.every), options_.csv.raw);
  watch_.emplace(stream_.schema);
  progress_.warnings = watch_->lines_by_kind();
  recorder_.emplace(stream_.schema, options_, source.on_event);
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
      if (needs_calibration_advice_) mailbox_.post({.message = std::string(calibration_advice)});
      recorder_->open(stream_.source->began(), clock_members(stream_.source->clock_link()), sync_.get());
      mailbox_.ring();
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
    while (has_started && read()) write(rows.view(stream_.schema.width()));
    if (averager_ && has_started) recorder_->write({}, within_count(averager_->finish(stream_.setup.limits.duration)));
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

  for (const auto& finding : watch_->check(batch, may_clip)) mailbox_.post({.message = "warning: " + finding.text});
  {
    const std::lock_guard lock(mutex_);
    if (!progress_.first_row) progress_.first_row = batch.times.front();
    progress_.warnings = watch_->lines_by_kind();
  }
  recorder_->write(batch, averager_ ? std::optional(within_count(averager_->add(batch))) : std::nullopt);

  const std::lock_guard lock(mutex_);
  progress_.frames_written += batch.rows();
  progress_.last_row = batch.times.back();
  progress_.watts = total_watts_of_last_row(batch, stream_.schema);
}

/// Stops the source once there are enough.
Batch StreamSession::within_count(Batch means) const {
  const std::uint64_t written = recorder_->log().rows_written();
  if (!options_.most_means || written + means.rows() < *options_.most_means) return means;
  stream_.source->stop();
  return first_rows(means, *options_.most_means - written);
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
    handle_events();
    if (const Progress now = progress(); shows_status && now.first_row) {
      const StreamFigures figures{stream_.source->totals(), now.frames_written,
                                  to_seconds(now.last_row - *now.first_row)};
      show_status(status_line(to_seconds(boot_time() - began), figures,
                              stream_.schema.has_watts() ? std::optional(now.watts) : std::nullopt));
    }
    // A burst of gaps must not become a burst of wake-ups.
    if (woken == Flag::Woken::by_descriptor && !writer_ended_.sleep(stream_.is_live ? 50ms : 10ms)) return true;
  }
}

void StreamSession::handle_events() {
  mailbox_.collect(mail_);
  for (const Event& event : mail_) {
    if (const std::string message = messages_.describe(event); !message.empty()) say(message);
    recorder_->note(event);
  }
  try {
    recorder_->flush(stream_.source->now());
  } catch (const Error& error) {
    fail(error);
  }
}

int StreamSession::finish(bool has_writer_ended) {
  // The first look may find that a file was removed, and the second logs that.
  handle_events();
  handle_events();
  Progress last = progress();
  // A reader that closes its pipe has had all that it wanted.
  std::optional<std::string> unwritten_reason;
  if (!last.is_output_closed)
    unwritten_reason = has_writer_ended ? last.error : "the output was blocked when the stream was stopped";
  const Totals totals = recorder_->count_losses(stream_.source->totals(), unwritten_reason);
  const auto status = [&] {
    const bool has_lost = totals.gaps > (recorder_->follows_absence() ? 1U : 0U) || totals.impossible_values > 0 ||
                          totals.line_errors > 0;
    return options_.strict && has_lost && last.error_status != bad_usage ? int{loss} : last.error_status;
  };
  try {
    recorder_->write_summary(stream_.source->now(), totals, last.warnings, last.error);
    status_if_cut_short_ = status();
    if (sync_) sync_->close();
  } catch (const Error& error) {
    fail(error);
    last = progress();
  }

  show_status({});
  if (recorder_->is_open() && last.error_status != bad_usage && (!last.is_output_closed || totals.gaps > 0)) {
    const double seconds = last.first_row ? to_seconds(last.last_row - *last.first_row) : 0;
    say(summary_line({totals, last.frames_written, seconds, stream_.schema.max_count == 0}, last.warnings));
  }
  if (!last.error.empty()) say("error: " + last.error);
  return status();
}

StreamSession::Progress StreamSession::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

}  // namespace powermeter::cli
