#pragma once

#include "service/history/integrator.hpp"

namespace powermeter::service {

/// A line's energy so far, as two counts that never fall.
struct EnergyCounter {
  double joules = 0;
  double negative_joules = 0;
  double seconds = 0;
  /// Noise about zero must cancel, so the last joule below zero is kept back, to be made up first.
  double owed_joules = 0;

  void add(double more_joules, double more_seconds) {
    constexpr double most_owed_joules = 1;
    seconds += more_seconds;
    owed_joules -= more_joules;
    joules += std::max(-owed_joules, 0.0);
    negative_joules += std::max(owed_joules - most_owed_joules, 0.0);
    owed_joules = std::clamp(owed_joules, 0.0, most_owed_joules);
  }

  [[nodiscard]] double net_joules() const { return joules - negative_joules - owed_joules; }
};

/// Those of a meter's lines.
class EnergyCounters {
 public:
  /// Lines go on from those of `before` that have their names.
  EnergyCounters(LayoutPtr layout, Time previous, const EnergyCounters* before)
      : integrator_(std::move(layout), previous, before != nullptr ? before->layout().get() : nullptr),
        lines_(this->layout()->watts.size()) {
    if (before == nullptr) return;
    const std::vector<Line> old_lines = before->layout()->setup.distinct_lines();
    for (std::size_t line = 0; line < lines_.size(); ++line) {
      const std::size_t old = find_column(old_lines, this->layout()->line(line));
      if (old != no_column) lines_[line] = before->lines_[old];
    }
  }

  /// Counts what the values stand for, up to `until`.
  void add(const Batch& batch, Time until = Time::max()) {
    for (std::size_t row = 0; row < batch.rows(); ++row) {
      const Time to = std::min(batch.times[row], until);
      integrator_.add(batch, row, [&](std::size_t line, Time from, double watts) {
        if (from < to) lines_[line].add(watts * seconds_between(from, to), seconds_between(from, to));
      });
    }
  }

  [[nodiscard]] const LayoutPtr& layout() const { return integrator_.layout(); }
  [[nodiscard]] const std::vector<EnergyCounter>& lines() const { return lines_; }

 private:
  Integrator integrator_;
  std::vector<EnergyCounter> lines_;
};

}  // namespace powermeter::service
