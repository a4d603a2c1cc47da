#pragma once

#include <powermeter/samples.hpp>

#include "drivers/stream/rows.hpp"

namespace powermeter {

/// How a daemon's clock relates to this machine's.
struct ClockLink {
  std::chrono::microseconds offset{};      ///< The daemon's time less ours.
  std::chrono::microseconds round_trip{};  ///< The offset is right to half of this.
};

/// Where rows come from: a live port, a daemon, a capture or a file of bare bytes. See `Meter` for what each call
/// means.
class Source {
 public:
  virtual ~Source() = default;

  virtual bool start() = 0;
  /// Swaps the next rows into `out`. Returns false at the end.
  virtual bool read(Rows& out) = 0;
  virtual void stop() = 0;
  virtual bool mark() { return false; }
  /// Has counters of joules read at once, so that a row ends where a measurement begins or ends.
  virtual void end_row() {}
  [[nodiscard]] virtual Totals totals() const = 0;
  /// What a live meter called itself when it started, with any serial number.
  [[nodiscard]] virtual std::string identity() const { return {}; }

  /// When the stream began, once `start` has succeeded.
  [[nodiscard]] virtual Time began() const = 0;
  /// The present, on the clock of the rows. Any thread may ask.
  [[nodiscard]] virtual Time now() const = 0;

  // For rows that come from a daemon. Any thread may ask.
  [[nodiscard]] virtual std::optional<ClockLink> clock_link() const { return std::nullopt; }
  /// A time of this machine, on the clock of the rows.
  [[nodiscard]] virtual Time from_host_time(Time time) const { return time; }
  /// How much later than a local meter's the rows may still come.
  [[nodiscard]] virtual std::chrono::microseconds extra_delay() const { return {}; }
};

}  // namespace powermeter
