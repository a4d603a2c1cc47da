#pragma once

#include <mutex>
#include <vector>

#include <powermeter/samples.hpp>

#include "drivers/base/wait.hpp"

namespace powermeter {

/// Carries events from the threads that must not wait to the one that writes them.
class EventMailbox {
 public:
  void post(const Event& event) {
    constexpr std::size_t most_waiting = 100000;
    const std::lock_guard lock(mutex_);
    if (events_.size() < most_waiting || event.type != Event::Type::gap || events_.back().type != Event::Type::gap) {
      events_.push_back(event);
    } else {
      // Nobody is collecting. One wide gap keeps the memory bounded and the counts whole.
      Event& gap = events_.back();
      gap.duration = event.time + event.duration - gap.time;
      gap.frames_lost += event.frames_lost;
      gap.bytes_discarded += event.bytes_discarded;
      gap.rows_dropped += event.rows_dropped;
    }
    has_mail_.raise();
  }

  /// Wakes the collector for some other reason.
  void ring() {
    const std::lock_guard lock(mutex_);
    has_mail_.raise();
  }

  /// Replaces `out`.
  void collect(std::vector<Event>& out) {
    out.clear();
    const std::lock_guard lock(mutex_);
    std::swap(out, events_);
    has_mail_.lower();
  }

  [[nodiscard]] int fd() const { return has_mail_.fd(); }

 private:
  std::mutex mutex_;
  std::vector<Event> events_;
  Flag has_mail_;
};

}  // namespace powermeter
