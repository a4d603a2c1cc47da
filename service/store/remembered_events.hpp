#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "service/store/stored_event.hpp"

namespace powermeter::service {

/// Keeps `open` at the markers that began the sections which are open, given all markers in order.
void follow_open_sections(std::deque<StoredEvent>& open, const StoredEvent& stored);

/// The events of a meter that has no store. They last as long as the rows that they are about.
class RememberedEvents {
 public:
  void add(const StoredEvent& stored);

  /// But for the beginnings of sections that are still open then.
  void forget_before(Time time);

  [[nodiscard]] std::vector<std::shared_ptr<const StoredEvent>> touching(const Span& window) const;
  [[nodiscard]] std::size_t markers() const { return markers_ + open_.size(); }

  /// Of those that are no markers.
  [[nodiscard]] std::size_t bytes() const { return (events_.size() - markers_) * 2 * sizeof(StoredEvent); }

 private:
  std::deque<std::shared_ptr<const StoredEvent>> events_;
  std::deque<StoredEvent> open_;
  std::size_t markers_ = 0;
};

}  // namespace powermeter::service
