#pragma once

#include <list>

#include "analysis/energy/interval_sums.hpp"
#include "service/daemon/meters.hpp"
#include "service/protocols/push/sink.hpp"
#include "service/store/cursor.hpp"
#include "service/store/history_slices.hpp"

namespace powermeter::service {

/// Feeds one sink from all meters, on a thread of its own. It holds one batch of points. The rest wait in the
/// histories, and how far it has got is kept in the stores.
class Pusher {
 public:
  struct Health {
    std::string failure;
    Time caught_up{};            ///< When it last had nothing left to send.
    double skipped_seconds = 0;  ///< Of some meter's data, that were gone before they could be sent.
    std::uint64_t rejected_batches = 0;
  };

  /// `every` is zero for the full rate. A sink that is new to a store begins `backfill` ago.
  /// Messages for the admin go to `messages`.
  Pusher(std::unique_ptr<Sink> sink, Micros every, Micros backfill, const Meters& meters, EventSink messages);
  ~Pusher();

  void start();
  /// Tries for a moment to send what is left.
  void finish();

  [[nodiscard]] std::string_view kind() const { return sink_->kind(); }
  [[nodiscard]] Health health() const;

 private:
  struct Feed {
    const ServedMeter& meter;
    std::string state_path;  // Empty with no store.
    Time gathered;
    Time delivered;
    bool expects_rows = false;  // From `gathered` on, so that a later beginning is a loss.
    bool is_new = false;        // No earlier run has fed this sink.
    std::optional<HistorySlices> reader{};
    std::vector<std::size_t> summed{};
    std::optional<IntervalSums> sums{};
    Time from{};  // What the reader gives before this has been gathered.
    std::vector<std::string> series{};
    const Slices* slices = nullptr;  // The reader's last, of which so many have been added:
    std::size_t added = 0;
  };

  void add_new_feeds();
  void run();
  bool gather();
  bool gather(Feed& feed);
  void begin_reading(Feed& feed, std::vector<Line> lines);
  void note_loss(Feed& feed, const Cursor::Stretch& rows);
  void add_slices(Feed& feed, std::size_t most_bytes);
  void flush(Feed& feed);
  IntervalSums::Emit emitter(Feed& feed);
  bool deliver();
  bool deliver_part();
  void report(const std::string& failure);
  void tell(const std::string& message) const;

  std::unique_ptr<Sink> sink_;
  Micros every_;
  Micros backfill_;
  const Meters& meters_;
  EventSink messages_;
  std::list<Feed> feeds_;
  std::string unsent_;
  std::size_t largest_push_bytes_ = std::string::npos;
  Nanos quiet_until_{};  // The server has asked for that.
  bool has_unreadable_store_ = false;
  Flag finishing_;
  Flag has_finished_;
  Flag stop_;
  mutable std::mutex mutex_;
  Health health_;
  std::thread thread_;
};

}  // namespace powermeter::service
