#include "service/history/history.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

// Beside a store that works, memory only spares live readers the disk.
constexpr auto kept_beside_store = 5s;
constexpr std::size_t fewest_chunks = 3;
constexpr std::size_t most_notes = 5000;
// Twice an hour's markers, so that only a disk that hangs can reach it.
constexpr std::uint64_t most_unstored_notes = 200000;

/// The mean of the intervals that are no gaps, blended into `known`.
double refine_period(double known, Time previous, std::span<const Time> times) {
  for (const Time time : times) {
    const double interval = seconds_between(std::exchange(previous, time), time);
    if (interval > 0.5 * known && interval < 1.75 * known) known += (interval - known) * std::min(interval, 0.1);
  }
  return known;
}

double median_interval(std::span<const Time> times) {
  std::vector<double> intervals;
  for (std::size_t row = 1; row < times.size(); ++row) intervals.push_back(seconds_between(times[row - 1], times[row]));
  std::sort(intervals.begin(), intervals.end());
  return intervals.at(intervals.size() / 2);
}

}  // namespace

std::size_t Chunk::bytes() const {
  constexpr std::size_t allocations = 5 * std::size_t{16};
  return sizeof(Chunk) + allocations + sizeof(double) * (rows.times.size() + rows.values.size()) +
         before.lines().size() * (sizeof(EnergyCounter) + sizeof(Time));
}

History::History(std::unique_ptr<Store> store, std::size_t memory_bytes)
    : store_(std::move(store)), memory_bytes_(memory_bytes) {}

void History::open(Time now) {
  if (!store_) return;
  store_->load(now);
  const std::optional<Segment> newest = store_->newest();
  const std::lock_guard lock(mutex_);
  if (newest) last_row_ = newest->last;
}

void History::close() {
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  changed_.notify_all();
  store_notes();
  if (store_) store_->close();
}

void History::add(const LayoutPtr& layout, const Batch& batch) {
  // Only this thread changes these two.
  const Time follows = last_row_.value_or(batch.times.front() - layout->period);
  double period = period_seconds_;
  if (!counters_ || counters_->layout() != layout) {
    counters_ = EnergyCounters(layout, follows, counters_ ? &*counters_ : nullptr);
    period = batch.rows() > 8 ? median_interval(batch.times) : to_seconds(layout->period);
  }
  const auto chunk = std::make_shared<Chunk>(Chunk{{}, follows, *counters_});
  layout->copy_rounded(batch, chunk->rows);
  counters_->add(chunk->batch());
  // First, so that whatever leaves memory is on disk already.
  if (store_) store_->add(layout, chunk->batch(), follows);
  const bool is_stored = store_ && store_->health().failure.empty();
  {
    const std::lock_guard lock(mutex_);
    period_seconds_ = refine_period(period, follows, batch.times);
    last_row_ = batch.times.back();
    chunks_.push_back(chunk);
    chunk_bytes_ += chunk->bytes();
    while (chunks_.size() > fewest_chunks &&
           (chunk_bytes_ > memory_bytes_ || (is_stored && chunks_[1]->follows < *last_row_ - kept_beside_store))) {
      chunk_bytes_ -= chunks_.front()->bytes();
      chunks_.pop_front();
    }
  }
  changed_.notify_all();
}

void History::add(const Note& note) {
  {
    const std::lock_guard lock(mutex_);
    notes_.push_back(note);
    ++note_count_;
    const std::uint64_t unstored = store_ ? std::min(note_count_ - stored_notes_, most_unstored_notes) : 0;
    while (notes_.size() > std::max<std::uint64_t>(most_notes, unstored)) notes_.pop_front();
  }
  changed_.notify_all();
}

bool History::store_notes() {
  if (!store_) return true;
  const std::lock_guard storing(storing_notes_);
  for (const Note& note : take_notes(stored_notes_)) store_->add(note);
  return store_->health().unwritten_notes == 0;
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

bool History::wait(Time time, Nanos patience, std::uint64_t note) const {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, patience, [&] { return is_closed_ || last_row_ > time || note_count_ > note; });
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

std::vector<LayoutPtr> History::layouts(const Span& window) const {
  std::vector<LayoutPtr> found;
  const auto add = [&](const LayoutPtr& layout) {
    if (found.empty() || found.back() != layout) found.push_back(layout);
  };
  for (const Segment& segment : store_ ? store_->segments(window.from, window.to) : std::vector<Segment>()) {
    if (segment.first - segment.layout->period < window.to) add(segment.layout);
  }
  const std::lock_guard lock(mutex_);
  for (const auto& chunk : chunks_) {
    if (chunk->rows.times.back() > window.from && chunk->rows.times.front() - chunk->layout()->period < window.to)
      add(chunk->layout());
  }
  return found;
}

std::optional<EnergyCounters> History::counters_at(Time time) const {
  std::unique_lock lock(mutex_);
  if (chunks_.empty()) return std::nullopt;
  std::shared_ptr<const Chunk> chunk = first_chunk_after(time);
  if (!chunk) chunk = chunks_.back();
  lock.unlock();
  EnergyCounters counters = chunk->before;
  counters.add(chunk->batch(), time);
  return counters;
}

double History::period_seconds() const {
  const std::lock_guard lock(mutex_);
  return period_seconds_;
}

void History::for_each_note(const Span& window, const NoteSink& visit) const {
  if (store_) {
    store_->for_each_note(window, visit);
    return;
  }
  std::uint64_t next = 0;
  for (const Note& note : take_notes(next)) {
    if (note.touches(window)) visit(note);
  }
}

std::uint64_t History::note_count() const {
  const std::lock_guard lock(mutex_);
  return note_count_;
}

std::vector<Note> History::take_notes(std::uint64_t& next) const {
  const std::lock_guard lock(mutex_);
  const std::uint64_t count = std::min<std::uint64_t>(note_count_ - std::exchange(next, note_count_), notes_.size());
  return {notes_.end() - static_cast<std::ptrdiff_t>(count), notes_.end()};
}

}  // namespace powermeter::service
