#pragma once

// What the sections of a job have cost. docs/sections.md says how energy is shared.

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "analysis/energy/warning.hpp"
#include "bindings/sections/trace.hpp"

namespace powermeter::sections {

struct Cost {
  double seconds = 0;
  double joules = 0;  ///< NaN with no meter.
  double mean_watts = 0;
  double coverage = 1;  ///< These two are shares of `seconds`, as in a `LineFigures`.
  double estimated = 0;
  bool has_holes = false;
  Work work{};

  static Cost unknown(Nanos time) {
    return {to_seconds(time), std::nan(""), std::nan(""), time > Nanos(0) ? 0.0 : 1.0, 0, true};
  }

  /// With that of another meter, over the same time.
  void add_meter(const Cost& other) {
    const bool is_first = seconds == 0 && joules == 0;
    seconds = std::max(seconds, other.seconds);
    joules += other.joules;
    coverage = std::min(coverage, other.coverage);
    estimated = std::max(estimated, other.estimated);
    has_holes = has_holes || other.has_holes;
    // Nothing tells whether the holes of several meters coincide.
    mean_watts = is_first ? other.mean_watts : has_holes ? std::nan("") : joules / seconds;
    work += other.work;
  }

  /// NaN unless there is such work, and all its energy is known.
  [[nodiscard]] double per_joule(double amount) const {
    return amount > 0 && joules > 0 && !has_holes ? amount / joules : std::nan("");
  }
};

struct SectionCost {
  std::uint64_t calls = 0;
  Cost inclusive;
  Cost exclusive;
  bool is_too_short = false;
};

/// By their places in `JobCosts::names`.
using SectionCosts = std::map<std::size_t, SectionCost>;

struct ProcessCosts {
  int rank = 0;
  std::string host;
  std::size_t meter = 0;
  SectionCosts sections{};
  std::vector<SectionCosts> threads{};
};

struct MeterCosts {
  std::string name;
  Cost total{};
  Cost outside{};  ///< Of the time in which no section is open.
  double period_seconds = std::nan("");
  bool has_overlap = false;  ///< Several threads were in sections at once.
  SectionCosts sections{};
};

struct JobCosts {
  std::vector<std::string> names;  ///< In the order of their first start.
  std::vector<MeterCosts> meters;
  std::vector<ProcessCosts> processes;
  Cost total;
  Cost outside;
  SectionCosts sections;
  std::vector<Warning> warnings;
};

}  // namespace powermeter::sections
