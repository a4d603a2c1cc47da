#pragma once

#include "analysis/energy/sums.hpp"
#include "bindings/sections/costs.hpp"

namespace powermeter::sections {

/// A meter's energy up to any moment, read once from the earliest on. For `run`, it may be the sum of several meters.
class EnergyCurve {
 public:
  /// For each meter: its lines, their total, and one that is measured all the time.
  using Sums = std::vector<EnergySum>;

  struct Point {
    double joules = 0;
    /// Of the slices in which something is not measured. It is shared, since most points have the same.
    std::shared_ptr<const Sums> flawed{};
  };

  explicit EnergyCurve(Nanos from) : time_(from) {}

  void add_meter(std::function<const Slices*()> read, std::size_t line_count);

  /// Of a window on the meter's clock. It waits for the rows. Throws `Error`.
  static EnergyCurve open(const MeterChoice& meter, Nanos from, Nanos to);

  /// `time` must not fall from call to call. Throws `Error`.
  const Point& at(Nanos time);

  /// Of some `time` that has these `joules`. `flawed` adds up how the points' own changed in it, and may be empty.
  [[nodiscard]] Cost cost_of(Nanos time, double joules, const Sums& flawed) const;

  Nanos period{};
  std::vector<Warning> warnings;
  std::vector<std::string> lines;  ///< Of a daemon's meter.
  bool has_little_room = false;    ///< For markers.

 private:
  struct Meter {
    SliceCursor slices;
    std::size_t lines = 0;
    std::size_t first_sum = 0;
    Nanos plain_until{};  // The present slice lasts until then, with all lines measured,
    double watts = 0;     // and has these in all.
  };

  void advance(Meter& meter, Nanos until, std::shared_ptr<Sums>& flawed);

  std::vector<Meter> meters_;
  std::size_t sum_count_ = 0;
  Nanos time_;
  Point point_;
};

/// Gives markers, on the meter's clock, to its daemon or its `run`. Throws `Error`.
void publish_markers(const MeterChoice& meter, std::span<const Event> markers);

}  // namespace powermeter::sections
