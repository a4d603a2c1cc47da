#pragma once

#include <functional>
#include <string>

#include "drivers/recording/event_format.hpp"
#include "drivers/recording/event_reader.hpp"

namespace powermeter::service {

/// An event of a served meter, with its line of JSON.
struct StoredEvent : LoggedEvent {
  std::string json;

  static StoredEvent of(const Event& event);
  /// So many readings were at an end of their converter's range.
  static StoredEvent of_clipping(const Span& span, std::uint64_t readings);
  /// Rows that were read, and served live, but that the store could not take.
  static StoredEvent of_unstored(const Span& span, std::uint64_t rows, const std::string& reason);

  /// The daemon's clock jumps by `step` at `time`, to agree with the wall clock.
  static StoredEvent of_clock_followed(Time time, Micros step);

  void add_to(Totals& totals) const;
  [[nodiscard]] bool is_clock_followed() const { return type == clock_followed_type; }

  [[nodiscard]] bool is_loss() const { return powermeter::is_loss(event); }
  [[nodiscard]] bool is_of_unstored_rows() const;
  [[nodiscard]] bool touches(const Span& window) const;
};

using StoredEventSink = std::function<void(const StoredEvent&)>;

/// Those of an events file, but for its `start` and `summary`, and lines that are damaged.
void read_stored_events(const std::string& path, const StoredEventSink& visit);

}  // namespace powermeter::service
