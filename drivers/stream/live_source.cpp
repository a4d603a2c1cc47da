#include "drivers/stream/live_source.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "drivers/base/text.hpp"

namespace powermeter {
namespace {

using namespace std::chrono_literals;

// Half of what a terminal's line discipline holds.
constexpr std::size_t safe_backlog_bytes = 2048;
// The clock's fit needs a fresh arrival about this often.
constexpr Nanos longest_doze = 400ms;
// Just over what the framer takes for a quiet line.
constexpr Nanos quiet_check = 30ms;

/// The link broke, as opposed to a failure of ours such as a full disk.
class LinkBroken : public Error {
 public:
  explicit LinkBroken(const std::string& message) : Error(message, "link_broken") {}
};

}  // namespace

LiveSource::LiveSource(const Setup& setup, std::unique_ptr<Driver> driver, LiveOptions options, EventSink sink)
    : driver_(std::move(driver)),
      options_(std::move(options)),
      sink_(std::move(sink)),
      duration_(setup.limits.duration),
      clock_(options_.clock),
      connector_(options_.port, options_.usb_serial, setup.request.port, *driver_, clock_, sink_,
                 std::move(options_.kept)),
      pipeline_(setup, *driver_, sink_),
      frame_bytes_(driver_->format().frame_bytes),
      marker_command_(setup.device->marker_command),
      row_command_(setup.device->port.is_host ? "!" : "") {}

LiveSource::~LiveSource() {
  stop_.raise();
  if (reader_.joinable()) reader_.join();
}

bool LiveSource::start() {
  if (reader_.joinable()) return true;
  try {
    connect(false);
    if (options_.make_recorder) recorder_ = options_.make_recorder();
  } catch (const Interrupted&) {
    return false;
  } catch (...) {
    set_connection(nullptr);
    throw;
  }
  started_ = clock_.now();
  if (const auto& reads = connection_->link().reads(); !reads.empty())
    attempted_ = std::min(attempted_, reads.front().time);
  reader_ = std::thread([this] { run(); });
  return true;
}

bool LiveSource::read(Rows& out) {
  return start() && queue_.pop(out);
}

Totals LiveSource::totals() const {
  const std::lock_guard lock(totals_mutex_);
  return totals_;
}

void LiveSource::run() noexcept {
  std::exception_ptr failure;
  const auto attempt = [&](auto step) {
    try {
      step();
    } catch (const Interrupted&) {
      // Stopped during an outage.
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
  };
  attempt([&] { read_until_stopped(); });
  attempt([&] { apply({Input::Kind::stopped, clock_.now()}); });
  attempt([&] { deliver(); });
  set_connection(nullptr);
  attempt([&] {
    if (recorder_) recorder_->close();
  });
  queue_.close(std::move(failure));
}

void LiveSource::read_until_stopped() {
  for (;;) {
    // Those of the start are expected, as after a BREAK or a change of rate.
    line_errors_ = connection_->port().line_errors();
    line_errors_read_ = clock_.now();
    try {
      auto* const polled = dynamic_cast<PolledDriver*>(driver_.get());
      polled != nullptr ? poll_connection(*polled) : read_connection();
      report_line_errors();
      return;
    } catch (const LinkBroken& broken) {
      report_line_errors();
      apply({Input::Kind::broken, clock_.now(), as_bytes(broken.what())});
      deliver();
      set_connection(nullptr);
      if (pipeline_.is_done()) return;
      if (!options_.reconnect) throw;
    }
    connect(true);
  }
}

void LiveSource::connect(bool again) {
  const auto attempt = [&] {
    if (again && should_end()) throw Interrupted{};
    if (!again) attempted_ = clock_.now();
    set_connection(connector_.connect(stop_));
  };
  connector_.keep_trying(attempt, again, options_.wait, stop_);
}

void LiveSource::set_connection(std::unique_ptr<Connection> connection) {
  const std::lock_guard lock(connection_mutex_);
  std::swap(connection_, connection);
}

bool LiveSource::send(std::string_view command) {
  if (command.empty()) return false;
  const std::lock_guard lock(connection_mutex_);
  if (!connection_) return false;
  try {
    connection_->port().write(as_bytes(command));
    return true;
  } catch (const Error&) {
    return false;  // The reader reports the broken link.
  }
}

void LiveSource::poll_connection(PolledDriver& driver) {
  const std::size_t cells = driver.format().cells();
  Reading reading;
  std::string encoded;
  for (Nanos silence{}; !should_end();) {
    const Nanos began = clock_.now();
    reading.values.assign(cells, std::nan(""));
    reading.trouble.clear();
    bool has_reading = false;
    try {
      has_reading = driver.poll(connection_->link(), reading);
    } catch (const Interrupted&) {
      return;
    } catch (const Error& error) {
      throw LinkBroken(error.what());
    }
    if (has_reading) {
      reading.discarded_bytes = driver.take_discarded();
      reading.encode(encoded);
      apply({Input::Kind::reading, clock_.now(), as_bytes(encoded)});
    }
    if (clock_.now() + from_seconds(1.2 * pipeline_.period_seconds()) >= delivered_ + options_.latency) deliver();
    watch_host(began);
    // Time in which we were stopped ourselves is not the meter's silence.
    const Nanos longest_poll = 1500ms + from_seconds(2 * pipeline_.period_seconds());
    silence = has_reading ? 0ns : silence + std::min(clock_.now() - began, longest_poll);
    check_silence(silence);
  }
}

void LiveSource::watch_host(Nanos now) {
  if (const std::optional<Nanos> step = clock_.poll_step()) {
    apply({Input::Kind::clock_step, clock_.now(), as_bytes(std::to_string(step->count()))});
  }
  if (now - line_errors_read_ >= 1s) report_line_errors();
}

void LiveSource::check_silence(Nanos silence) const {
  if (silence <= 2s + from_seconds(3 * pipeline_.period_seconds())) return;
  const std::string reason =
      fmt::format("{} has sent no valid frame for {:.0f} s", connection_->port().name(), to_seconds(silence));
  if (pipeline_.valid_frames() == 0) throw Error(reason + "; " + driver_->explain_silence());
  throw LinkBroken(reason);
}

void LiveSource::read_connection() {
  replay_start();
  Nanos waited_for_frame{};
  bool is_flowing = true;
  for (int skipped_waits = 0; !should_end();) {
    const std::uint64_t frames_before = pipeline_.valid_frames();
    const Nanos cycle_began = clock_.now();
    // The end of a silence must be seen, or there is no telling where bytes went missing.
    const Nanos sleep = is_flowing && !pipeline_.wants_every_arrival() ? sleep_time() : 0ns;
    const Nanos nap = std::min(sleep, longest_nap());
    const bool has_drained = sleep > 0ns && doze(nap, std::min(sleep, longest_doze) / nap);

    // A drain just after a packet has already shown the clock that nothing is missing, which saves a wake-up.
    // The fit still needs a fresh arrival now and then, and a slow meter's every time.
    const bool can_skip = sleep < 2 * nap || (sleep == 2 * nap && cycle_began > started_ + 1s);
    const bool skips_wait = has_drained && !pipeline_.wants_every_arrival() && can_skip && skipped_waits < 2 &&
                            to_seconds(nap) > 10 * pipeline_.period_seconds();
    skipped_waits = skips_wait ? skipped_waits + 1 : 0;
    const Nanos longest_wait = timeout();
    // A slow meter's next frame is too far off for these rows to wait for it.
    if (has_drained && pipeline_.period_seconds() > 0.6 * to_seconds(options_.latency)) deliver();
    if (!skips_wait) is_flowing = await_arrival(longest_wait);

    watch_host(cycle_began);
    // Rows that are held come a few at a time, but the consumer of a fast meter need not wake for each.
    const bool is_fast = is_flowing && 100 * pipeline_.period_seconds() < to_seconds(options_.latency);
    if (!is_fast || !pipeline_.wants_every_arrival() || clock_.now() >= delivered_ + options_.latency) deliver();

    // Time in which we were stopped ourselves is not the meter's silence.
    waited_for_frame += std::min(clock_.now() - cycle_began, sleep + longest_wait);
    if (pipeline_.valid_frames() != frames_before) waited_for_frame = 0ns;
    check_silence(waited_for_frame);
  }
  if (pipeline_.is_done()) return;
  // A stop may find a backlog. Its rows have arrived, and a few fresh packets show whether any were lost among them.
  drain(Input::Kind::drained);
  pollfd readable{connection_->port().fd(), POLLIN, 0};
  for (int packets = 0; packets < 3 && pipeline_.wants_every_arrival() && wait_for_any({&readable, 1}, quiet_check);
       ++packets) {
    drain(Input::Kind::fresh);
  }
}

/// Wakes only to keep the kernel's buffer from filling. Returns whether bytes came all along.
bool LiveSource::doze(Nanos nap, std::int64_t naps) {
  do {
    // Counted from the last arrival, so that it ends just after another.
    woken_ = std::max(woken_, clock_.now() - nap / 4) + nap;
    if (!stop_.sleep(woken_ - clock_.now()) || !drain(Input::Kind::drained)) return false;
  } while (--naps > 0 && !pipeline_.is_done());
  return true;
}

/// Returns whether there was one.
bool LiveSource::await_arrival(Nanos timeout) {
  const Nanos began = clock_.now();
  const Flag::Woken woken = stop_.wait(connection_->port().fd(), POLLIN, timeout);
  woken_ = clock_.now();
  const bool was_waiting = woken == Flag::Woken::by_descriptor && woken_ - began <= timeout;
  return drain(was_waiting ? Input::Kind::fresh : Input::Kind::drained);
}

// The driver has read the first frames to check them. Their times are as good as any.
void LiveSource::replay_start() {
  Bytes unread = connection_->link().unread();
  for (const Link::Read& read : connection_->link().reads()) {
    std::copy_n(unread.begin(), read.size, pipeline_.space().begin());
    unread = unread.subspan(read.size);
    apply({Input::Kind::fresh, read.time, pipeline_.space().first(read.size)});
  }
}

/// Returns whether there were any bytes.
bool LiveSource::drain(Input::Kind kind) {
  constexpr int most_reads = 256;  // Against a flood that would keep us from ever delivering or stopping.
  for (int reads = 0; reads < most_reads; ++reads, kind = Input::Kind::drained) {
    std::size_t size = 0;
    try {
      size = connection_->port().read(pipeline_.space());
    } catch (const Error& error) {
      throw LinkBroken(error.what());
    }
    if (size == 0) {
      if (reads == 0) apply({Input::Kind::drained, clock_.now()});
      return reads > 0;
    }
    apply({kind, clock_.now(), pipeline_.space().first(size)});
    // A short read has emptied the port, which saves a system call.
    if ((reads == 0 && size <= safe_backlog_bytes + 512) || pipeline_.is_done()) break;
  }
  return true;
}

void LiveSource::apply(const Input& input) {
  pipeline_.apply(input);
  if (recorder_) recorder_->record(input);
}

void LiveSource::deliver() {
  delivered_ = clock_.now();
  if (pipeline_.take(rows_)) {
    const Time first = rows_.times.front();
    const Time last = rows_.times.back();
    const std::size_t count = rows_.size();
    const double capacity = std::ceil(to_seconds(options_.buffer) / pipeline_.period_seconds());
    if (queue_.push(rows_, static_cast<std::size_t>(capacity))) {
      if (overflow_) overflow_->duration = first - overflow_->time;
      report_overflow();
      last_queued_ = last;
    } else {
      if (!overflow_) overflow_ = Event{Event::Type::gap, last_queued_, Event::Cause::slow_consumer};
      overflow_->rows_dropped += count;
      overflow_->duration = last - overflow_->time;
      own_totals_.rows_dropped += count;
      // A consumer may stay blocked for good, so do not wait for the end to say so.
      if (overflow_->duration >= 5s) {
        report_overflow();
        last_queued_ = last;
      }
    }
  }
  if (pipeline_.is_done()) report_overflow();

  const std::lock_guard lock(totals_mutex_);
  totals_ = pipeline_.totals();
  totals_.rows_dropped = own_totals_.rows_dropped;
  totals_.gaps += own_totals_.gaps;
  totals_.line_errors = own_totals_.line_errors;
}

void LiveSource::report_overflow() {
  if (!overflow_) return;
  ++own_totals_.gaps;
  if (sink_) sink_(*overflow_);
  overflow_.reset();
}

void LiveSource::report_line_errors() {
  const LineErrors before = std::exchange(line_errors_, connection_->port().line_errors());
  const Time since = to_time(std::exchange(line_errors_read_, clock_.now()));
  // A port that is gone counts nothing.
  const std::uint64_t framing = line_errors_.framing - std::min(before.framing, line_errors_.framing);
  const std::uint64_t overruns = line_errors_.overruns - std::min(before.overruns, line_errors_.overruns);
  own_totals_.line_errors += framing + overruns;
  if (framing + overruns == 0 || !sink_) return;
  sink_({.type = Event::Type::line_errors,
         .time = since,
         .duration = to_time(line_errors_read_) - since,
         .message = fmt::format("the kernel counted {} and {} on {}", count_of(framing, "framing error"),
                                count_of(overruns, "overrun"), connection_->port().name()),
         .count = framing + overruns});
}

bool LiveSource::should_end() const {
  if (stop_.raised() || pipeline_.is_done()) return true;
  // The pipeline ends the stream at the first row past the duration. This is for when none comes.
  const std::optional<Time> first = pipeline_.first_row();
  // The first row can be held for 2 s.
  const Nanos began = first ? first->time_since_epoch() : started_ + (pipeline_.valid_frames() > 0 ? 2s : 1s);
  return duration_ && clock_.now() > began + *duration_ + 100ms + from_seconds(pipeline_.longest_usual_delay_seconds());
}

Nanos LiveSource::sleep_time() const {
  const double period = pipeline_.period_seconds();
  const double latency = to_seconds(options_.latency);
  // Wake half a period before a frame is due, so that the wait for it is short.
  const double before_frame = (std::max(std::floor(latency / period + 0.05), 1.0) - 0.5) * period;
  // By default that is 96 ms, a whole number of the usual packets, and leaves time to wait for one more.
  return from_seconds(std::min(0.96 * latency, before_frame));
}

/// It fills about half of the kernel's buffer. A long one is a whole number of any adapter's packets.
Nanos LiveSource::longest_nap() const {
  const Nanos nap = from_seconds(pipeline_.period_seconds() * safe_backlog_bytes / static_cast<double>(frame_bytes_));
  return nap > 160ms ? (nap / 32ms + 1) * 32ms : nap;
}

/// How long to wait for an arrival before telling the pipeline that there was none.
Nanos LiveSource::timeout() const {
  const Nanos half_period = from_seconds(pipeline_.period_seconds() / 2);
  if (pipeline_.has_undecided_bytes()) return std::max(quiet_check, std::min(half_period + 10ms, Nanos(50ms)));
  return std::clamp(half_period, Nanos(100ms), Nanos(pipeline_.wants_every_arrival() ? 100ms : 250ms));
}

}  // namespace powermeter
