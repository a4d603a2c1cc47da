#pragma once

#include <powermeter/samples.hpp>

#include "drivers/core/rows.hpp"

namespace powermeter {

/// Where rows come from: a live port, a capture or a file of bare bytes. See `Meter` for what each call means.
class Source {
 public:
  virtual ~Source() = default;

  virtual bool start() = 0;
  /// Swaps the next rows into `out`. Returns false at the end.
  virtual bool read(Rows& out) = 0;
  virtual void stop() = 0;
  virtual bool mark() { return false; }
  [[nodiscard]] virtual Totals totals() const = 0;

  /// When the stream began, once `start` has succeeded.
  [[nodiscard]] virtual Time began() const = 0;
  /// The present, on the clock of the rows. Any thread may ask.
  [[nodiscard]] virtual Time now() const = 0;
};

}  // namespace powermeter
