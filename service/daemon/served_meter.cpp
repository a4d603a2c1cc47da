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

ServedMeter::ServedMeter(MeterPlan plan, std::unique_ptr<Store> store, const DaemonClock& clock, EventSink sink)
    : name_(plan.name), clock_(clock), sink_(std::move(sink)), history_(std::move(store), 0) {
  set_plan(std::move(plan));
}

void ServedMeter::set_plan(MeterPlan plan) {
  plan.options.on_event = [this](const Event& event) { follow(event); };
  plan.extras.clock = clock_.steady();
  plan.extras.stop = &stop_;
  plan.extras.keeps_host_time = true;
  const std::lock_guard lock(mutex_);
  plan_ = std::move(plan);
  health_.state = State::starting;
  health_.message.clear();
}

void ServedMeter::retire() {
  tell("no longer served");
  const std::lock_guard lock(mutex_);
  plan_.simulator.reset();
  health_.state = State::down;
  health_.message = "it was removed from the configuration";
}

std::string ServedMeter::port() const {
  const std::lock_guard lock(mutex_);
  return plan_.port;
}

DeclaredOverlap ServedMeter::declared_overlap() const {
  const std::lock_guard lock(mutex_);
  return plan_.overlap;
}

void ServedMeter::start() {
  stop_.lower();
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
  if (!health().has_history) history_.open(now() + longest_overlap);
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
  history_.store_events();
  if (history_.store() != nullptr) history_.store()->close();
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

    for (const SignalWatch::Oddity& finding : watch.check(batch, clipped > clipped_before)) {
      tell("warning: " + finding.text);
      const std::lock_guard lock(mutex_);
      health_.warnings.push_back(finding.text);
    }
    keep_on_daemon_clock(schema, rows, clipped - clipped_before, is_first);
  }
}

/// Rows on both sides of a step of the clock go to different logs.
void ServedMeter::keep_on_daemon_clock(const SchemaPtr& schema, Rows& rows, std::uint64_t clipped, bool is_first) {
  const Micros first_lead = clock_.from_steady(rows.times.front()) - rows.times.front();
  std::size_t before_step = 0;
  for (Time& time : rows.times) {
    const Time steady = std::exchange(time, clock_.from_steady(time));
    before_step += time - steady == first_lead ? 1 : 0;
  }
  const Batch batch = rows.view(schema->width());
  note_clipping(batch, clipped);
  keep(schema, first_rows(batch, before_step), is_first);
  if (before_step < batch.rows()) keep(schema, after_rows(batch, before_step), false);
}

/// Without what is recorded already, as when the last daemon ended during an outage.
void ServedMeter::note_absence(Time last_row, Time first_row, Micros period) {
  if (first_row <= last_row) throw Error("its rows are not later than the last that is stored");
  Time from = last_row;
  std::vector<Event> steps;
  history_.store_events();
  history_.for_each_event({last_row, first_row}, [&](const StoredEvent& stored) {
    if (stored.is_loss() && stored.event.cause == Event::Cause::disconnected)
      from = std::clamp(Loss::of(stored.event).to, from, first_row);
    if (stored.is_clock_followed()) steps.push_back(stored.event);
  });
  Micros absence = first_row - from;
  for (const Event& step : steps) absence -= step.time >= from ? step.duration : 0us;
  history_.add(
      StoredEvent::of({.type = Event::Type::gap,
                       .time = from,
                       .cause = Event::Cause::disconnected,
                       .duration = first_row - from,
                       .frames_lost = static_cast<std::uint64_t>(std::max<std::int64_t>(absence / period, 1) - 1),
                       .message = "the daemon was not reading the meter"}));
}

void ServedMeter::keep(const SchemaPtr& schema, const Batch& batch, bool is_first) {
  if (const std::optional<Span> before = is_first ? history_.extent() : std::nullopt)
    note_absence(before->to, batch.times.front(), schema->period());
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
void ServedMeter::follow(Event event) {
  if (event.type == Event::Type::notice) return tell(event.message);
  if (event.type == Event::Type::clock_step) return sink_({});
  const Loss span = Loss::of(event);
  event.time = clock_.from_steady(event.time);
  event.duration = std::max(clock_.from_steady(span.to) - clock_.from_steady(span.from), 0us);
  history_.add(StoredEvent::of(event));
  std::unique_lock lock(mutex_);
  count_loss(event, health_.totals);
  health_.totals.frames += event.rows_dropped;
  const std::uint64_t gaps = health_.totals.gaps;
  const std::uint64_t faults = is_data_fault(event) ? ++faults_ : 0;
  lock.unlock();

  if (event.type == Event::Type::reconnect) {
    set_state(State::streaming, {});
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
  sink_({.message = name_ + ": " + message});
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

ServedMeter* find_meter(const std::vector<ServedMeter*>& meters, std::string_view name) {
  const auto is_it = [wanted = to_lower(name)](const ServedMeter* meter) { return to_lower(meter->name()) == wanted; };
  const auto found = std::find_if(meters.begin(), meters.end(), is_it);
  return found == meters.end() ? nullptr : *found;
}

}  // namespace powermeter::service
