#include <powermeter/meter.hpp>

#include "bindings/library/row_flow.hpp"
#include "bindings/library/window_book.hpp"

namespace powermeter {

using namespace std::chrono_literals;

/// Whoever wants rows pulls them, until the first window of a live meter. From then on a thread does, so that a window
/// may last any time with nobody reading.
struct Meter::Stream {
  explicit Stream(const Options& options) : flow(options) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { stop(); }

  [[nodiscard]] Source& source() const { return *flow.stream().source; }
  void stop() const { source().stop(); }

  WindowBook& open_book() {
    std::call_once(has_book, [&] {
      require_watts(flow.stream().schema, port_label(flow.options()));
      const std::lock_guard lock(pulling);
      const bool is_live = flow.stream().is_live;
      if (is_live && !flow.start()) throw Error("the meter has been stopped");
      book.emplace(flow.stream().schema, flow.options(), is_live, last_unbooked);
      // A window that began before the first row would lack its start.
      if (!is_live || !pull_alone()) return;
      const std::lock_guard rows_lock(mutex);
      is_pumped = true;
      pump = std::jthread([this] { keep_pulling(); });
    });
    return book.value();
  }

  void keep_pulling() noexcept {
    try {
      while (pull_alone()) {
      }
    } catch (const std::exception& error) {
      // A program that wants only a log would never hear of it.
      if (flow.options().on_event)
        flow.options().on_event({.message = std::string("warning: the meter has stopped: ") + error.what()});
      const std::lock_guard lock(mutex);
      failure = std::current_exception();
    }
    const std::lock_guard lock(mutex);
    has_ended = true;
    has_rows.notify_all();
  }

  bool pull() {
    const std::lock_guard lock(pulling);
    return is_pumped || pull_alone();
  }

  bool pull_alone() try {
    const bool goes_on = flow.pull(frames, shaped, events);
    if (book) {
      for (const Event& event : events) book->add(event);
      goes_on ? book->add(frames.view(flow.stream().schema.width())) : book->settle(Time::max());
    } else if (goes_on && frames.size() > 0) {
      last_unbooked = frames.times.back();
    }
    if (Rows& rows = flow.gives_frames() ? frames : shaped; rows.size() > 0) keep(rows);
    return goes_on;
  } catch (const std::exception& error) {
    if (book) book->settle(Time::max(), error.what());
    throw;
  }

  void keep(Rows& rows) {
    std::unique_lock lock(mutex);
    std::swap(waiting.emplace_back(std::move(spare)), rows);
    has_rows.notify_all();
    if (!flow.stream().is_live && has_reader) return;
    Event gap{Event::Type::gap, last_given, Event::Cause::slow_consumer};
    while (waiting.back().times.back() - waiting.front().times.back() > flow.options().buffer) {
      gap.rows_dropped += waiting.front().size();
      last_given = waiting.front().times.back();
      waiting.erase(waiting.begin());
    }
    // Rows are no loss to a program that wants only windows.
    if (gap.rows_dropped == 0 || !has_reader) return;
    gap.duration = waiting.front().times.front() - gap.time;
    rows_dropped += gap.rows_dropped;
    ++gaps;
    lock.unlock();
    if (flow.options().on_event) flow.options().on_event(gap);
  }

  bool next_rows() {
    std::unique_lock lock(mutex);
    has_reader = true;
    while (waiting.empty() && !has_ended) {
      if (is_pumped) {
        has_rows.wait(lock);
        continue;
      }
      lock.unlock();
      const bool goes_on = pull();
      lock.lock();
      has_ended = has_ended || !goes_on;
    }
    if (waiting.empty() && failure) std::rethrow_exception(std::exchange(failure, {}));
    if (waiting.empty()) return false;
    spare = std::exchange(given, std::move(waiting.front()));
    waiting.erase(waiting.begin());
    last_given = given.times.back();
    return true;
  }

  RowFlow flow;
  std::mutex pulling;
  Rows frames;
  Rows shaped;
  std::vector<Event> events;
  Time last_unbooked = Time::min();
  std::once_flag has_book;
  std::optional<WindowBook> book;

  mutable std::mutex mutex;
  std::condition_variable has_rows;
  std::vector<Rows> waiting;
  Rows given;
  Rows spare;  // So that a steady stream allocates nothing.
  Time last_given;
  std::uint64_t rows_dropped = 0;
  std::uint64_t gaps = 0;
  std::exception_ptr failure;
  bool has_reader = false;
  bool is_pumped = false;  // Set under both locks.
  bool has_ended = false;
  std::jthread pump;
};

Meter::Meter(const Options& options) : stream_(std::make_shared<Stream>(options)) {}
Meter::Meter(Meter&& other) noexcept = default;

Meter& Meter::operator=(Meter&& other) noexcept {
  const Meter replaced(std::move(*this));
  stream_ = std::move(other.stream_);
  return *this;
}

Meter::~Meter() {
  if (!stream_) return;
  // Its windows may keep the rest.
  stream_->stop();
  if (stream_->pump.joinable()) stream_->pump.join();
}

std::span<const Line> Meter::lines() const {
  return stream_->flow.lines();
}

bool Meter::start() {
  const std::lock_guard lock(stream_->pulling);
  return stream_->is_pumped || stream_->flow.start();
}

std::optional<Batch> Meter::read() {
  if (!stream_->next_rows()) return std::nullopt;
  return stream_->given.view(lines().size());
}

void Meter::stop() {
  stream_->stop();
}

bool Meter::mark() {
  return stream_->source().mark();
}

Totals Meter::totals() const {
  Totals totals = stream_->source().totals();
  const std::lock_guard lock(stream_->mutex);
  totals.rows_dropped += stream_->rows_dropped;
  totals.gaps += stream_->gaps;
  return totals;
}

Time Meter::now() const {
  return stream_->source().now();
}

Window Meter::measure(std::optional<Time> from) {
  const bool is_live = stream_->flow.stream().is_live;
  Window window(stream_, stream_->open_book().begin(from || is_live ? from : Time::min(), [&] { return now(); }));
  stream_->source().end_row();
  return window;
}

Window Meter::section(const std::string& name) {
  if (name.empty() || !stream_->flow.logs_sections()) return measure();
  Time from;
  Window window(stream_, stream_->open_book().begin({}, [&] { return from = now(); }));
  stream_->source().end_row();
  if (stream_->flow.mark(name, Event::Edge::begin, from)) window.section_ = name;
  return window;
}

Window::Window(std::shared_ptr<Meter::Stream> stream, std::size_t id) : stream_(std::move(stream)), id_(id) {}
Window::Window(Window&& other) noexcept = default;

Window::~Window() {
  if (!stream_ || energy_) return;
  if (!section_.empty()) end();
  stream_->book->drop(id_);
}

void Window::end(std::optional<Time> to) {
  if (end_) return;
  const bool is_live = stream_->flow.stream().is_live;
  Time time = to.value_or(Time::max());
  stream_->book->end(id_, to || !is_live ? std::optional(time) : std::nullopt,
                     [&] { return time = stream_->source().now(); });
  end_ = time;
  if (!section_.empty()) stream_->flow.mark(section_, Event::Edge::end, time);
  stream_->source().end_row();
}

bool Window::wait(std::chrono::microseconds patience) {
  end();
  const OpenStream& stream = stream_->flow.stream();
  WindowBook& book = stream_->book.value();
  const Nanos deadline = boot_time() + std::min<Micros>(patience, 24h);
  while (!energy_) {
    energy_ = book.take(id_, stream.is_live ? std::min<Nanos>(deadline - boot_time(), 200ms) : 0ns);
    if (energy_) break;
    if (!stream.is_live) {
      stream_->pull();
    } else if (const Time silent = stream.source->now() - stream.source->extra_delay() -
                                   stream_->flow.options().latency - longest_bridge(stream.schema.period()) - 4s;
               silent > end_) {
      // The clock may hold rows for 2 s, and an outage is noticed after as long.
      book.settle(silent);
    }
    if (boot_time() >= deadline) break;
  }
  return energy_.has_value();
}

const Energy& Window::energy() {
  while (!wait(24h)) {
  }
  return energy_.value();
}

}  // namespace powermeter
