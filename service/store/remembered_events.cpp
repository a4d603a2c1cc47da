#include "service/store/remembered_events.hpp"

#include <algorithm>

#include "analysis/energy/sections.hpp"

namespace powermeter::service {

void follow_open_sections(std::deque<StoredEvent>& open, const StoredEvent& stored) {
  if (stored.event.edge == Event::Edge::begin) open.push_back(stored);
  // One more than a report takes, so that it tells of those that are left out.
  if (open.size() > most_sections + 1) open.pop_back();
  if (stored.event.edge != Event::Edge::end) return;
  const auto ended = std::find_if(open.rbegin(), open.rend(), [&](const StoredEvent& begun) {
    return stored.event.message.empty() || begun.event.message == stored.event.message;
  });
  if (ended != open.rend()) open.erase(ended.base() - 1);
}

void RememberedEvents::add(const StoredEvent& stored) {
  events_.push_back(std::make_shared<StoredEvent>(stored));
  markers_ += stored.event.type == Event::Type::marker ? 1 : 0;
}

void RememberedEvents::forget_before(Time time) {
  for (; !events_.empty() && !events_.front()->touches({time, Time::max()}); events_.pop_front()) {
    follow_open_sections(open_, *events_.front());
    markers_ -= events_.front()->event.type == Event::Type::marker ? 1 : 0;
  }
}

std::vector<std::shared_ptr<const StoredEvent>> RememberedEvents::touching(const Span& window) const {
  std::vector<std::shared_ptr<const StoredEvent>> found;
  for (const StoredEvent& begun : open_) {
    if (begun.touches(window)) found.push_back(std::make_shared<StoredEvent>(begun));
  }
  std::copy_if(events_.begin(), events_.end(), std::back_inserter(found),
               [&](const auto& stored) { return stored->touches(window); });
  return found;
}

}  // namespace powermeter::service
