#include "service/store/history.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

// Beside a store that works, memory only spares live readers the disk.
constexpr auto least_kept = 3 * History::counting_interval;
// As many rows as counting looks back on, for a slow meter.
constexpr std::size_t fewest_chunks = 32;
constexpr std::size_t most_events = 5000;
// Twice an hour's markers, so that only a disk that hangs can reach it.
constexpr std::uint64_t most_unstored_events = 200000;

}  // namespace

std::size_t Chunk::bytes() const {
  constexpr std::size_t allocations = 3 * std::size_t{16};
  return sizeof(Chunk) + allocations + sizeof(double) * (rows.times.size() + rows.values.size());
}

History::History(std::unique_ptr<Store> store, std::size_t memory_bytes)
    : store_(std::move(store)), memory_bytes_(memory_bytes) {}

void History::open(Time now) {
  if (!store_) return;
  store_->load(now);
  const std::optional<Segment> newest = store_->newest();
  const std::lock_guard lock(mutex_);
  if (newest) last_row_ = resumed_after_ = newest->last;
}

void History::close() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  changed_.notify_all();
  store_events();
  if (store_) store_->close();
}

void History::add(const SchemaPtr& schema, const Batch& batch) {
  // Only this thread changes the last row.
  const Time follows = last_row_.value_or(batch.times.front() - schema->period());
  const auto chunk = std::make_shared<Chunk>(Chunk{{}, follows, schema});
  chunk->rows.append({batch.columns, batch.times, {}, batch.values});
  // So that memory and the store give the same.
  for (double& value : chunk->rows.values) value = schema->as_logged(value);

  // First, so that whatever leaves memory is on disk already.
  if (store_) store_->add(schema, chunk->batch(), follows);
  const bool is_stored = store_ && store_->health().failure.empty();
  {
    const std::lock_guard lock(mutex_);

    last_row_ = batch.times.back();
    chunks_.push_back(chunk);
    chunk_bytes_ += chunk->bytes();
    while (chunks_.size() > fewest_chunks && chunks_[1]->follows < *last_row_ - least_kept &&
           (is_stored || chunk_bytes_ + remembered_.bytes() > memory_bytes_)) {
      chunk_bytes_ -= chunks_.front()->bytes();
      chunks_.pop_front();
      remembered_.forget_before(chunks_.front()->follows);
    }
  }
  changed_.notify_all();
}

void History::add(const StoredEvent& stored) {
  {
    const std::lock_guard lock(mutex_);
    if (!store_) remembered_.add(stored);
    events_.push_back(stored);
    ++event_count_;
    const std::uint64_t unstored = store_ ? std::min(event_count_ - stored_events_, most_unstored_events) : 0;
    while (events_.size() > std::max<std::uint64_t>(most_events, unstored)) events_.pop_front();
  }
  changed_.notify_all();
}

bool History::has_room_for_markers(std::size_t count) const {
  constexpr std::size_t most_markers_in_memory = 100000;
  const std::size_t unwritten = store_ ? store_->health().unwritten_events : 0;
  const std::lock_guard lock(mutex_);
  return remembered_.markers() + unwritten + count <= most_markers_in_memory;
}

bool History::store_events() {
  if (!store_) return true;
  const std::lock_guard storing(storing_events_);
  for (const StoredEvent& stored : take_events(stored_events_)) store_->add(stored);
  return store_->health().unwritten_events == 0;
}

std::shared_ptr<const Chunk> History::first_chunk_after(Time time) const {
  const auto is_over = [&](const auto& chunk) { return chunk->rows.times.back() <= time; };
  const auto found = std::partition_point(chunks_.begin(), chunks_.end(), is_over);
  return found == chunks_.end() ? nullptr : *found;
}

History::Next History::find_after(Time time) const {
  const std::lock_guard lock(mutex_);
  const Time memory_follows = chunks_.empty() ? last_row_.value_or(time) : chunks_.front()->follows;
  return {first_chunk_after(time), store_ && time < memory_follows};
}

bool History::wait(Time time, Nanos timeout, std::uint64_t stored) const {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, timeout, [&] { return is_closed_ || last_row_ > time || event_count_ > stored; });
  return last_row_ > time;
}

bool History::is_closed() const {
  const std::lock_guard lock(mutex_);
  return is_closed_;
}

std::optional<Span> History::extent() const {
  const std::optional<Segment> oldest = store_ ? store_->oldest() : std::nullopt;
  const std::lock_guard lock(mutex_);
  if (!last_row_ || (!oldest && chunks_.empty())) return std::nullopt;
  const Time in_memory = chunks_.empty() ? Time::max() : chunks_.front()->rows.times.front();
  return Span{std::min(oldest ? oldest->first : Time::max(), in_memory), *last_row_};
}

std::vector<SchemaPtr> History::schemas(const Span& window) const {
  std::vector<SchemaPtr> found;
  const auto add = [&](const SchemaPtr& schema) {
    if (found.empty() || found.back() != schema) found.push_back(schema);
  };
  for (const Segment& segment : store_ ? store_->segments(window.from, window.to) : std::vector<Segment>()) {
    if (segment.first - segment.schema->period() < window.to) add(segment.schema);
  }
  const std::lock_guard lock(mutex_);
  const auto is_over = [&](const auto& chunk) { return chunk->rows.times.back() <= window.from; };
  for (auto chunk = std::partition_point(chunks_.begin(), chunks_.end(), is_over); chunk != chunks_.end(); ++chunk) {
    if ((*chunk)->rows.times.front() - (*chunk)->schema->period() >= window.to) break;
    // Memory has the store's last rows too.
    if (found.empty() || std::find(found.begin(), found.end(), (*chunk)->schema) == found.end()) add((*chunk)->schema);
  }
  return found;
}

std::optional<Time> History::resumed_after() const {
  const std::lock_guard lock(mutex_);
  return resumed_after_;
}

void History::for_each_event(const Span& window, const StoredEventSink& visit) const {
  if (store_) {
    store_->for_each_event(window, visit);
    return;
  }
  std::unique_lock lock(mutex_);
  const auto found = remembered_.touching(window);
  lock.unlock();
  for (const auto& stored : found) visit(*stored);
}

std::uint64_t History::event_count() const {
  const std::lock_guard lock(mutex_);
  return event_count_;
}

std::vector<StoredEvent> History::take_events(std::uint64_t& next) const {
  const std::lock_guard lock(mutex_);
  const std::uint64_t count = std::min<std::uint64_t>(event_count_ - std::exchange(next, event_count_), events_.size());
  return {events_.end() - static_cast<std::ptrdiff_t>(count), events_.end()};
}

}  // namespace powermeter::service
