#pragma once

#include <optional>
#include <string>

#include <powermeter/samples.hpp>

#include "drivers/base/time_span.hpp"
#include "drivers/stream/setup.hpp"

namespace powermeter {

/// Books what went missing. Losses with no row between them make one gap, reported once the next row shows its length.
class LossLedger {
 public:
  explicit LossLedger(EventSink sink) : sink_(std::move(sink)) {}

  void damage(std::int64_t frames, std::uint64_t bytes);
  void missing(std::int64_t frames, std::uint64_t bytes, double uncertainty_seconds);

  /// All that is missing since the last row, whatever part of it is booked already.
  void missing_at_end(std::int64_t frames);

  /// The row of this time lacks values, and so may those that follow.
  void empty_cells(const Span& span, std::string reason);

  /// Reported at once, since the outage may never end.
  void disconnected(Time now, double period_seconds, std::string reason);

  /// Rows from `first` to `last` follow whatever was booked before.
  void rows(Time first, Time last, std::size_t count, double period_seconds);

  void close(Time now, double period_seconds);
  void report(const Event& event) const;

  [[nodiscard]] std::optional<Time> last_row() const { return last_row_; }
  [[nodiscard]] Totals& totals() { return totals_; }
  [[nodiscard]] const Totals& totals() const { return totals_; }

 private:
  void report_open_gap(std::optional<Time> next_row, Time now, double period_seconds);
  void end_outage(Event::Type type, Time now, double period_seconds);

  EventSink sink_;
  Totals totals_;
  std::optional<Event> open_gap_;
  std::int64_t open_frames_ = 0;
  std::optional<Time> outage_began_;
  std::optional<Time> last_row_;
};

}  // namespace powermeter
