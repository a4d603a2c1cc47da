#include "service/client/remote_source.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/recording/description.hpp"
#include "drivers/recording/event_format.hpp"
#include "drivers/recording/event_reader.hpp"
#include "service/client/daemon_client.hpp"
#include "service/client/remote_clock.hpp"
#include "service/client/remote_columns.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

// The daemon sends a status every second.
constexpr Nanos longest_silence = 5s;
constexpr Nanos status_overdue = 2500ms;
// How long a measurement that has ended waits for a daemon that is out of reach.
constexpr auto wait_for_lost_daemon = 30s;
constexpr Nanos between_clock_checks = 10s;
constexpr std::size_t longest_line_bytes = std::size_t{1} << 20U;
constexpr std::size_t remembered_events = 1000;

MeterInfo ask_until_streaming(const MeterAddress& address, const Options& options, const Flag& stop) {
  Backoff backoff(500ms, 500ms);
  for (bool has_told = false;; has_told = true) {
    try {
      MeterInfo info = DaemonClient(address, stop).info();
      if (!info.setup.empty() && info.error.empty()) return info;
      throw PortAbsent(
          fmt::format("{} is down: {}", address.url(), info.error.empty() ? "it is starting" : info.error));
    } catch (const PortAbsent&) {
      if (!options.wait) throw;
    }
    if (!has_told && options.on_event) options.on_event({.message = "waiting for " + address.url()});
    backoff.wait(stop);
  }
}

class RemoteSource final : public Source {
 public:
  RemoteSource(const MeterAddress& address, RemoteColumns columns, const MeterInfo& info, Options options,
               const StreamExtras& extras)
      : address_(address),
        columns_(std::move(columns)),
        options_(std::move(options)),
        delay_(info.delay),
        host_clock_(extras.clock),
        keeps_host_time_(extras.keeps_host_time),
        stream_(address, stop_),
        asker_(address, stop_, longest_silence) {
    parser_.is_json = true;
    measure_clock(8);
  }

  bool start() override try {
    if (began_) return true;
    last_row_ = last_sent_row_ = daemon_now();
    stream_.open("stream?from=" + format_seconds(last_row_));
    began_ = last_row_;
    heard_status_ = boot_time();
    return true;
  } catch (const Interrupted&) {
    return false;
  }

  bool read(Rows& out) override {
    if (!start()) return false;
    try {
      while (!has_ended_ && received_.size() == 0) receive();
    } catch (const Interrupted&) {
      end(daemon_now());
    } catch (const Error&) {
      end(daemon_now());
      if (received_.size() == 0) throw;
      failure_ = std::current_exception();
    }
    if (received_.size() == 0) {
      if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
      return false;
    }
    const std::uint64_t clipped = columns_.convert(received_.view(columns_.served().width()), out);
    received_.clear();
    const std::chrono::microseconds shift = to_given_clock(Time{}).time_since_epoch();
    for (Time& time : out.times) time = last_given_ = std::max(time + shift, last_given_ + 1us);
    const std::lock_guard lock(mutex_);
    totals_.frames += out.size();
    totals_.clipped += clipped;
    return true;
  }

  void stop() override { stop_.raise(); }

  bool mark() override try {
    const Event request{.type = Event::Type::marker, .time = daemon_now(), .is_hardware = true};
    return DaemonClient(address_, stop_, 2s).post_markers({&request, 1});
  } catch (const Error&) {
    return false;
  } catch (const Interrupted&) {
    return false;
  }

  [[nodiscard]] Totals totals() const override {
    const std::lock_guard lock(mutex_);
    return totals_;
  }

  [[nodiscard]] Time began() const override { return to_given_clock(began_.value_or(Time{})); }
  [[nodiscard]] Time now() const override { return from_host_time(to_time(host_clock_.now())); }
  [[nodiscard]] std::optional<ClockLink> clock_link() const override { return remote_clock_.link(); }

  [[nodiscard]] Time from_host_time(Time time) const override {
    return keeps_host_time_ ? time : time + remote_clock_.link().offset;
  }

  [[nodiscard]] std::chrono::microseconds extra_delay() const override {
    return delay_ + (boot_time() - heard_status_.load() > status_overdue ? wait_for_lost_daemon : 0s);
  }

 private:
  [[nodiscard]] Time daemon_now() const { return to_time(host_clock_.now()) + remote_clock_.link().offset; }
  [[nodiscard]] Time to_given_clock(Time time) const {
    return keeps_host_time_ ? time - remote_clock_.link().offset : time;
  }

  [[nodiscard]] Time planned_end() const {
    return options_.duration ? first_row_.value_or(began_.value_or(Time{}) + 1s) + *options_.duration : Time::max();
  }

  void receive() {
    try {
      if (is_broken_) reconnect();
      const std::string piece = stream_.read(longest_silence);
      if (piece.empty()) throw PortAbsent(stream_.url() + ": the daemon has stopped");
      unparsed_ += piece;
    } catch (const PortAbsent& error) {
      if (!options_.reconnect) throw;
      if (!std::exchange(is_broken_, true))
        tell(fmt::format("warning: {}; the rows meanwhile will be fetched when it is back", error.what()));
    }
    std::string_view rest = unparsed_;
    for (std::size_t end = 0; !has_ended_ && (end = rest.find('\n')) != std::string_view::npos;
         rest.remove_prefix(end + 1))
      rest.starts_with('[') ? take_row(rest.substr(1, end)) : take_event(rest.substr(0, end));
    unparsed_.erase(0, unparsed_.size() - rest.size());
    if (!has_ended_ && unparsed_.size() > longest_line_bytes)
      throw Error(stream_.url() + " sends something that is no stream");
    // A row past the duration ends the stream. This is for when none comes.
    if (!has_ended_ && daemon_now() - extra_delay() - 3s > planned_end()) end(planned_end());
  }

  void reconnect() {
    backoff_.wait(stop_);
    measure_clock(4);
    unparsed_.clear();
    stream_.open("stream?from=" + format_seconds(last_sent_row_));
    is_broken_ = false;
    backoff_.reset();
    tell("reconnected to " + stream_.url());
  }

  void take_row(std::string_view text) {
    const std::size_t rows_before = received_.size();
    if (!parser_.take(text, last_sent_row_, received_))
      throw Error(fmt::format("{} sent '{}', which is not its next row", stream_.url(), printable(trim(text))));
    last_sent_row_ = received_.times.back();
    const Time time = received_.times.back() = std::max(on_first_clock(last_sent_row_), last_row_ + 1us);
    if (!first_row_) first_row_ = time;
    if (time >= planned_end()) {
      keep_rows(rows_before);
      has_ended_ = true;
      return;
    }
    last_row_ = time;
    has_ended_ = ++rows_ == options_.count;
  }

  void keep_rows(std::size_t kept) {
    received_.times.resize(kept);
    received_.values.resize(kept * columns_.served().width());
  }

  void take_event(std::string_view line) {
    LoggedEvent logged = parse_line(line);
    if (logged.type == "start") {
      if (parse_schema(line, stream_.url()).origin == columns_.served().origin) return;
      throw Error(stream_.url() + " now has other lines, or another calibration; start again");
    }
    if (logged.type == "status") return take_status(logged.event.message);
    // Those about the last row come again after a reconnection.
    if (std::count(told_.begin(), told_.end(), line) > 0) return;
    if (told_.size() == remembered_events) told_.pop_front();
    told_.emplace_back(line);

    if (logged.type == clock_followed_type) return take_jump(logged.event);
    logged.event.time = on_first_clock(logged.event.time);
    const Loss span = Loss::of(logged.event);
    if (span.from >= planned_end() || (is_loss(logged.event) && rows_ == 0 && span.from <= began_)) return;
    if (logged.type == "clipping" && !columns_.setup().device->sends_counts()) take_clipping(logged.clipped);
    if (logged.event.type != Event::Type::notice) pass_on(std::move(logged.event));
  }

  [[nodiscard]] LoggedEvent parse_line(std::string_view line) const try {
    LoggedEvent logged = parse_event(line);
    logged.event.message = printable(logged.event.message, 600);
    return logged;
  } catch (const InputError& error) {
    throw Error(fmt::format("{}: {}", stream_.url(), error.what()));
  }

  /// As from a meter's own port, rows keep to the clock on which they began, so a run keeps its length.
  void take_jump(const Event& jump) {
    jumps_.emplace_back(jump.time + jump.duration, jump.duration + lead());
    try {
      measure_clock(3);
    } catch (const Error&) {
      next_clock_check_ = {};
    }
  }

  [[nodiscard]] Micros lead() const { return jumps_.empty() ? 0us : jumps_.back().second; }

  [[nodiscard]] Time on_first_clock(Time time) const {
    const auto jump = std::find_if(jumps_.rbegin(), jumps_.rend(), [&](const auto& any) { return any.first <= time; });
    return jump == jumps_.rend() ? time : time - jump->second;
  }

  void measure_clock(int round_trips) {
    ClockLink link = asker_.measure_clock(host_clock_, round_trips);
    link.offset -= lead();
    remote_clock_.update(link);
  }

  void take_status(const std::string& error) {
    heard_status_ = boot_time();
    if (!std::exchange(is_down_, !error.empty()) && !error.empty() && rows_ == 0) tell("warning: " + error);
    if (boot_time() < next_clock_check_) return;
    next_clock_check_ = boot_time() + between_clock_checks;
    try {
      measure_clock(3);
    } catch (const Error&) {
      // The stream will show it, if the daemon is gone.
    }
  }

  /// The daemon's watts do not show where this kind of meter clips.
  void take_clipping(std::uint64_t readings) {
    std::unique_lock lock(mutex_);
    const bool is_news = std::exchange(totals_.clipped, totals_.clipped + readings) == 0;
    lock.unlock();
    if (is_news) tell("warning: some line of the meter is clipped, so its true watts are not known");
  }

  void pass_on(Event event) {
    event.time = to_given_clock(event.time);
    {
      const std::lock_guard lock(mutex_);
      count_loss(event, totals_);
      totals_.frames += event.rows_dropped;
    }
    if (options_.on_event) options_.on_event(event);
  }

  void tell(const std::string& message) const {
    if (options_.on_event) options_.on_event({.message = message});
  }

  /// Says so if rows that were due by then have not come.
  void end(Time time) {
    if (std::exchange(has_ended_, true)) return;
    const auto silence = std::min(time, planned_end()) - last_row_;
    if (silence <= delay_ + (is_broken_ || is_down_ ? 0s : 3s)) return;
    pass_on({.type = Event::Type::gap,
             .time = last_row_,
             .cause = Event::Cause::disconnected,
             .duration = silence,
             .frames_lost = static_cast<std::uint64_t>(silence / columns_.served().period())});
  }

  MeterAddress address_;
  RemoteColumns columns_;
  RowParser parser_{columns_.served().width()};

  Options options_;
  std::chrono::microseconds delay_;
  HostClock host_clock_;
  bool keeps_host_time_;
  RemoteClock remote_clock_;
  Flag stop_;
  DaemonClient stream_;
  DaemonClient asker_;

  // The reader's own, on the daemon's clock but for `last_given_`.
  std::optional<Time> began_;
  std::optional<Time> first_row_;
  Time last_row_{};
  Time last_given_{};
  Time last_sent_row_{};
  std::vector<std::pair<Time, Micros>> jumps_;  // From when on the daemon's clock leads its first by how much.
  std::uint64_t rows_ = 0;
  std::string unparsed_;
  Rows received_;
  std::deque<std::string> told_;
  bool is_broken_ = false;
  bool is_down_ = false;
  bool has_ended_ = false;
  std::exception_ptr failure_;
  Backoff backoff_{50ms, 1s};
  Nanos next_clock_check_ = boot_time() + between_clock_checks;

  std::atomic<Nanos> heard_status_ = boot_time();
  mutable std::mutex mutex_;
  Totals totals_;
};

}  // namespace

OpenStream open_remote(const Options& options, const StreamExtras& extras) {
  const MeterAddress address = MeterAddress::parse(options.port);
  const Flag never;
  const MeterInfo info = ask_until_streaming(address, options, extras.stop != nullptr ? *extras.stop : never);
  RemoteColumns columns(info.setup, options);
  const Setup setup = columns.setup();
  Schema schema = schema_of(setup, columns.served().period_seconds);
  for (const std::string& warning : schema.warnings) {
    if (options.on_event) options.on_event({.message = "warning: " + warning});
  }
  return {std::move(schema), std::make_unique<RemoteSource>(address, std::move(columns), info, options, extras), true,
          setup};
}

}  // namespace powermeter::service
