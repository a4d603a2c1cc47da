#pragma once

#include <map>
#include <mutex>
#include <string>

#include "analysis/energy/sums.hpp"
#include "service/store/history.hpp"

namespace powermeter::service {

/// A line's energy so far, as two counts that never fall.
struct EnergyCounter {
  double joules = 0;
  double negative_joules = 0;
  double measured_seconds = 0;
  double estimated_seconds = 0;
  /// Noise about zero must cancel, so the last joule below zero is kept back, to be made up first.
  double owed_joules = 0;

  void add(const EnergySum& sum);

  [[nodiscard]] double net_joules() const { return joules - negative_joules - owed_joules; }
};

/// The energy of a meter's lines since the daemon started, by their names. Any thread may use it.
class EnergyCounters {
 public:
  using Counts = std::map<std::string, EnergyCounter>;

  explicit EnergyCounters(const History& history) : history_(history) {}

  /// Counts the rows that no later one can change, before they leave the history. Throws `Error`.
  void advance();

  /// Up to `time`, which must lie within the last second of the rows, or later. Throws `Error`.
  [[nodiscard]] Counts at(Time time) const;

 private:
  void count(const Span& span, Counts& counts) const;

  const History& history_;
  mutable std::mutex mutex_;
  Counts counts_;
  std::optional<Time> counted_until_;
  Time next_advance_{};
};

}  // namespace powermeter::service
