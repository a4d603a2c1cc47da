#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "service/store/remembered_events.hpp"
#include "service/store/store.hpp"

namespace powermeter::service {

/// Rows as they came from the meter.
struct Chunk {
  Rows rows;
  Time follows;  ///< The meter's row before them.
  SchemaPtr schema;

  [[nodiscard]] Batch batch() const { return rows.view(schema->width()); }
  [[nodiscard]] std::size_t bytes() const;
};

/// All that is known of one meter: the recent past in memory, and perhaps a store. One thread adds rows, and never
/// waits for those that read.
class History {
 public:
  /// What a reader finds after some time.
  struct Next {
    std::shared_ptr<const Chunk> chunk;  ///< The first in memory with a later row.
    bool is_on_disk = false;             ///< There are rows before that which only the store can have.
  };

  /// Memory always has the rows of a few such intervals, so whoever counts that often misses none.
  static constexpr std::chrono::seconds counting_interval{2};

  /// `store` may be null.
  History(std::unique_ptr<Store> store, std::size_t memory_bytes);

  /// Loads the store.
  void open(Time now);
  /// No more rows come, so nobody waits.
  void close();

  void add(const SchemaPtr& schema, const Batch& batch);
  /// For readers at once, and for the store with the next `store_events`. It never waits for the disk.
  void add(const StoredEvent& stored);
  /// Whether this many more would be kept. With no store, or one that fails, they take memory.
  [[nodiscard]] bool has_room_for_markers(std::size_t count) const;

  void set_memory(std::size_t bytes) { memory_bytes_ = bytes; }

  /// Returns whether they are all on disk, or need not be.
  bool store_events();

  [[nodiscard]] Next find_after(Time time) const;
  /// Waits for a row later than `time`, or for note number `note`. Returns whether there is such a row.
  bool wait(Time time, Nanos timeout, std::uint64_t stored = ~std::uint64_t{0}) const;
  [[nodiscard]] bool is_closed() const;

  /// The first and the last row.
  [[nodiscard]] std::optional<Span> extent() const;
  /// Those of the rows in a window, oldest first.
  [[nodiscard]] std::vector<SchemaPtr> schemas(const Span& window) const;

  /// Up to then there may be only means. `Time::min()` if there are none.
  [[nodiscard]] Time means_until() const {
    return store_ ? store_->health().means_until.value_or(Time::min()) : Time::min();
  }

  /// The last row of earlier runs.
  [[nodiscard]] std::optional<Time> resumed_after() const;

  void for_each_event(const Span& window, const StoredEventSink& visit) const;
  /// The number that the next note gets.
  [[nodiscard]] std::uint64_t event_count() const;
  /// Those from number `next` on that are still in memory. `next` moves past them.
  std::vector<StoredEvent> take_events(std::uint64_t& next) const;

  [[nodiscard]] Store* store() const { return store_.get(); }

 private:
  [[nodiscard]] std::shared_ptr<const Chunk> first_chunk_after(Time time) const;

  std::unique_ptr<Store> store_;
  std::atomic<std::size_t> memory_bytes_;

  std::mutex storing_events_;

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  std::deque<std::shared_ptr<const Chunk>> chunks_;
  std::size_t chunk_bytes_ = 0;
  std::optional<Time> last_row_;
  std::optional<Time> resumed_after_;
  RememberedEvents remembered_;     // With no store.
  std::deque<StoredEvent> events_;  // The latest, for live readers and for the store.
  std::uint64_t event_count_ = 0;
  std::uint64_t stored_events_ = 0;
  bool is_closed_ = false;
};

}  // namespace powermeter::service
