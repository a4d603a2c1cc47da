#include "service/daemon/served_meter.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include <fmt/core.h>

#include "analysis/diagnose/signal_watch.hpp"
#include "drivers/base/text.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/transport/port_name.hpp"
#include "service/store/history_slices.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

// A clock that is behind the store by up to this is waited for.
constexpr auto longest_overlap = 10s;
// A board that resets on opening needs this long.
constexpr Nanos longest_start = 10s;

void require_live(const MeterPlan& plan) {
  if (!plan.fault.empty()) throw InputError(plan.fault);
  if (plan.options.usb_serial.empty() && PortName(plan.options.port).is_recorded())
    throw InputError(plan.port + " is a recording, and the daemon needs a live meter");
}

}  // namespace

void MeterPlan::check() const {
  require_live(*this);
  const PortName port_name(options.port);
  port_name.check();
  if (port_name.is_daemon()) return;
  if (find_device(options.device).describes_itself()) {
    check_options(options);
  } else {
    require_watts(open_stream(options, extras).schema, port);
  }
}

ServedMeter::ServedMeter(MeterPlan plan, std::unique_ptr<Store> store, std::size_t memory_bytes, EventSink sink)
    : plan_(std::move(plan)), sink_(std::move(sink)), history_(std::move(store), memory_bytes) {
  plan_.options.on_event = [this](const Event& event) { follow(event); };
  plan_.extras.stop = &stop_;
  plan_.extras.keeps_host_time = true;
}

void ServedMeter::start() {
  thread_ = std::thread([this] { run(); });
}

void ServedMeter::stop() {
  stop_.raise();
  const std::lock_guard lock(source_mutex_);
  if (source_ != nullptr) source_->stop();
}

void ServedMeter::join() {
  stop();
  if (thread_.joinable()) thread_.join();
}

void ServedMeter::run() {
  history_.open(now() + longest_overlap);
  const std::optional<Span> stored = history_.extent();
  {
    const std::lock_guard lock(mutex_);
    health_.has_history = true;
  }
  const Nanos overlap = stored && stored->to > now() ? stored->to - now() : 0us;
  Backoff backoff(std::max<Nanos>(2 * overlap, 100ms), 5s);
  for (Nanos pause = overlap; stop_.sleep(pause); pause = backoff.next_pause()) {
    try {
      read();
    } catch (const Interrupted&) {
      break;
    } catch (const std::exception& error) {
      set_state(State::down, error.what());
    }
  }
  history_.close();
}

void ServedMeter::read() {
  require_live(plan_);
  const OpenStream stream = open_stream(plan_.options, plan_.extras);
  require_watts(stream.schema, plan_.port);
  SchemaPtr schema = std::make_shared<Schema>(stream.schema);
  {
    const std::lock_guard lock(mutex_);
    if (health_.schema && health_.schema->origin == schema->origin) schema = health_.schema;
    health_.schema = schema;
    health_.warnings = schema->warnings;
  }
  const auto share = [this](Source* source) {
    const std::lock_guard lock(source_mutex_);
    source_ = source;
  };
  share(stream.source.get());
  const std::shared_ptr<void> unshare(nullptr, [&](void* /*nothing*/) { share(nullptr); });
  if (stop_.raised()) return;

  SignalWatch watch(*schema);
  std::uint64_t clipped = 0;
  bool is_first = true;
  for (Rows rows; stream.source->read(rows); is_first = false) {
    const Batch batch = rows.view(schema->width());
    const std::uint64_t clipped_before = std::exchange(clipped, stream.source->totals().clipped);
    note_clipping(batch, clipped - clipped_before);
    for (const SignalWatch::Oddity& finding : watch.check(batch, clipped > clipped_before)) {
      tell("warning: " + finding.text);
      const std::lock_guard lock(mutex_);
      health_.warnings.push_back(finding.text);
    }
    keep(schema, batch, is_first);
  }
}

void ServedMeter::keep(const SchemaPtr& schema, const Batch& batch, bool is_first) {
  if (const std::optional<Span> before = is_first ? history_.extent() : std::nullopt) {
    const auto absence = batch.times.front() - before->to;
    if (absence <= 0us) throw Error("its rows are not later than the last that is stored");
    history_.add(StoredEvent::of(
        {.type = Event::Type::gap,
         .time = before->to,
         .cause = Event::Cause::disconnected,
         .duration = absence,
         .frames_lost = static_cast<std::uint64_t>(std::max<std::int64_t>(absence / schema->period(), 1) - 1),
         .message = "the daemon was not reading the meter"}));
  }
  history_.store_events();
  history_.add(schema, batch);
  try {
    counters_.advance();
  } catch (const Error&) {
    // The store cannot be read just now, and a later call catches up.
  }
  {
    const std::lock_guard lock(mutex_);
    health_.totals.frames += batch.rows();
  }
  // Rows that were queued before a break are no sign of life; the reconnection's event is.
  if (is_first) set_state(State::streaming, {});
}

void ServedMeter::note_clipping(const Batch& batch, std::uint64_t readings) {
  if (readings > 0) {
    clipping_ = {unnoted_clipping_ == 0 ? batch.times.front() : clipping_.from, batch.times.back()};
    unnoted_clipping_ += readings;
    const std::lock_guard lock(mutex_);
    health_.totals.clipped += readings;
  }
  if (unnoted_clipping_ == 0 || batch.times.back() - clipping_noted_ < 1s) return;
  clipping_noted_ = batch.times.back();
  history_.add(StoredEvent::of_clipping(clipping_, std::exchange(unnoted_clipping_, 0)));
}

/// On the thread that reads the port.
void ServedMeter::follow(const Event& event) {
  if (event.type == Event::Type::notice) {
    tell(event.message);
    return;
  }
  history_.add(StoredEvent::of(event));
  std::unique_lock lock(mutex_);
  count_loss(event, health_.totals);
  health_.totals.frames += event.rows_dropped;
  const std::uint64_t gaps = health_.totals.gaps;
  const std::uint64_t faults = is_data_fault(event) ? ++faults_ : 0;
  lock.unlock();

  if (event.type == Event::Type::reconnect) {
    set_state(State::streaming, {});
  } else if (event.type == Event::Type::clock_step) {
    tell(fmt::format(
        "warning: the wall clock was stepped by {:+.3f} s; the daemon keeps to the old one until it is restarted",
        to_seconds(event.duration)));
  } else if (event.cause == Event::Cause::disconnected && event.duration == 0us) {
    set_state(State::down, event.message);
  } else if (std::has_single_bit(faults)) {  // Ever more rarely.
    tell("warning: " + event.message);
  } else if (event.type == Event::Type::gap && std::has_single_bit(gaps)) {
    tell(fmt::format("warning: frames were lost ({}); that makes {}",
                     cause_names.at(static_cast<std::size_t>(event.cause)), count_of(gaps, "gap")));
  }
}

void ServedMeter::set_state(State state, const std::string& message) {
  std::unique_lock lock(mutex_);
  const bool is_news = health_.state != state || health_.message != message;
  health_.state = state;
  health_.message = message;
  lock.unlock();
  if (is_news) tell(state == State::down ? "warning: down, and will be tried again: " + message : "streaming");
}

void ServedMeter::tell(const std::string& message) const {
  sink_({.message = message});
}

ServedMeter::Health ServedMeter::health() const {
  const std::lock_guard lock(mutex_);
  return health_;
}

std::chrono::microseconds ServedMeter::usual_delay() const {
  const std::lock_guard lock(mutex_);
  return plan_.options.latency + (health_.schema ? 2 * health_.schema->period() : 0us);
}

ServedMeter::Health ServedMeter::await_start() const {
  const Nanos deadline = boot_time() + longest_start;
  while (health().state == State::starting && boot_time() < deadline && stop_.sleep(20ms)) {
  }
  return health();
}

void ServedMeter::await(Time time, Nanos timeout) const {
  time = std::min(time, now() + usual_delay());
  // The clock may hold rows for 2 s.
  const Time deadline = std::min(time + usual_delay() + 2500ms, now() + to_time(timeout).time_since_epoch());
  while (health().state != State::down && !history_.is_closed() && now() < deadline) {
    if (history_.wait(time - 1us, std::min<Nanos>(deadline - now(), 250ms))) return;
  }
}

ServedMeter::Recent ServedMeter::recent(Time time, const std::vector<Line>& lines) const {
  Recent recent{MeterSums(lines.size())};
  const std::optional<Span> extent = history_.extent();
  if (health().state != State::streaming || !extent || extent->to < time - usual_delay() - 3s) return recent;
  const Span second{std::min(time, extent->to) - 1s, std::min(time, extent->to)};
  double frames = 0;
  Micros their_length{};
  for_each_slice(history_, second, lines, [&](const Slice& slice) {
    recent.sums.add(slice, second);
    frames += slice.rows;
    if (slice.rows > 0) their_length += slice.span.length();
  });
  if (frames > 0) recent.frames_per_second = frames / to_seconds(their_length);
  return recent;
}

bool ServedMeter::mark() {
  const std::lock_guard lock(source_mutex_);
  return source_ != nullptr && source_->mark();
}

std::string_view name_of(ServedMeter::State state) {
  constexpr std::array names{"starting", "streaming", "down"};
  return names.at(static_cast<std::size_t>(state));
}

ServedMeter* find_meter(Meters& meters, std::string_view name) {
  const auto is_it = [wanted = to_lower(name)](const ServedMeter& meter) { return to_lower(meter.name()) == wanted; };
  const auto found = std::find_if(meters.begin(), meters.end(), is_it);
  return found == meters.end() ? nullptr : &*found;
}

}  // namespace powermeter::service
