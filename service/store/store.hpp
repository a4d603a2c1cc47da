#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "drivers/base/time_span.hpp"
#include "drivers/base/wait.hpp"
#include "drivers/recording/disk_sync.hpp"
#include "drivers/recording/recorder.hpp"
#include "drivers/stream/rows.hpp"
#include "drivers/stream/schema.hpp"
#include "service/store/segment.hpp"
#include "service/store/stored_event.hpp"

namespace powermeter::service {

/// When a new segment begins.
struct SegmentLimits {
  std::chrono::microseconds length = std::chrono::hours(1);
  std::uint64_t bytes = 256'000'000;
};

/// One meter's folder. One thread adds rows, and any may do the rest. A failure to write is told to the sink and in
/// `health`, and writing is tried again.
class Store {
 public:
  struct Health {
    std::string failure;
    std::uint64_t bytes = 0;
    std::uint64_t means_bytes = 0;
    std::optional<Time> means_until;  ///< Some or all of the time up to then has only means.
    std::uint64_t rows_unstored = 0;
    std::size_t unwritten_events = 0;
  };

  /// Makes and locks the folder, or throws `Error`.
  Store(std::string folder, std::string port, SegmentLimits limits, EventSink sink);

  /// For the segments that are still to begin.
  void configure(std::string port, SegmentLimits limits);

  /// Finds and repairs what earlier runs have left. Segments that reach past `now` are set aside, since time must rise.
  void load(Time now);

  /// `follows` is the meter's row before these.
  void add(const SchemaPtr& schema, const Batch& batch, Time follows);
  /// One that cannot be written waits in memory.
  void add(const StoredEvent& stored);
  /// Finishes the newest segment, and syncs.
  void close();

  /// Those with rows later than `after`, in order, up to the first that begins after `until`.
  [[nodiscard]] std::vector<Segment> segments(Time after, Time until) const;
  [[nodiscard]] std::vector<Segment> unindexed_segments() const;
  void set_indexed(const Segment& segment, std::optional<Time> until);
  [[nodiscard]] std::optional<Segment> oldest() const;
  [[nodiscard]] std::optional<Segment> newest() const;
  void for_each_event(const Span& window, const StoredEventSink& visit) const;

  /// The first that fits, of those that are no longer being written.
  [[nodiscard]] std::optional<Segment> oldest_finished(const std::function<bool(const Segment&)>& fits) const;

  /// For a finished one. Returns whether it was still there.
  bool remove(const Segment& segment);

  /// Gives the unfinished file of `fresh` its name, and then removes that of `old`. Throws `Error`.
  void replace(const Segment& old, Segment fresh);
  [[nodiscard]] bool has_replaced(const Segment& segment);

  /// It never waits for the disk.
  [[nodiscard]] Health health() const;
  [[nodiscard]] const std::string& folder() const { return folder_; }

 private:
  class Writing;

  void take_folder();
  void begin_segment(const SchemaPtr& schema, Time first, Time follows);
  void write(const StoredEvent& stored);
  void finish_segment(const std::string& error);
  void publish();
  void measure(Segment segment);
  Segment* find(const Segment& copy);
  void fail(const std::string& reason);
  void set_aside(const Segment& segment);
  void count_bytes();

  std::string folder_;
  EventSink sink_;
  UniqueFd lock_file_;

  std::mutex writing_;  // Held across the disk's delays, so readers do not take it.
  std::unique_ptr<DiskSync> sync_;
  std::optional<Recorder> recorder_;
  Segment written_;  // The recorder's segment.
  Totals totals_;    // Of that.
  Micros clock_step_{};
  Time new_segment_at_ = Time::max();
  std::atomic<Nanos> writing_since_ = forever;
  std::uint64_t unstored_rows_ = 0;
  Time unstored_after_{};
  Time retry_at_{};

  mutable std::mutex mutex_;
  std::string port_;
  SegmentLimits limits_;
  std::deque<Segment> segments_;
  bool is_newest_open_ = false;
  std::deque<StoredEvent> unwritten_events_;  // Changed under both locks.
  Health health_;
};

/// For a line of state that is rewritten often, and need not outlast a power cut. Returns whether it was written.
bool write_state(const std::string& path, const std::string& line);

}  // namespace powermeter::service
