#pragma once

// What the sections of a job have cost. docs/sections.md says how energy is shared.

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "service/sections/trace.hpp"

namespace powermeter::sections {

struct Cost {
  double seconds = 0;
  double joules = 0;    ///< NaN with no meter.
  double coverage = 1;  ///< The share of `seconds` that the meter's values stand for.
  Work work{};

  static Cost of(Nanos time, Nanos uncovered, double joules) {
    const double coverage = uncovered > Nanos(0) ? std::max(1 - to_seconds(uncovered) / to_seconds(time), 0.0) : 1;
    return {to_seconds(time), coverage > 0 ? joules : std::nan(""), coverage};
  }

  /// With that of another meter, over the same time.
  void add_meter(const Cost& other) {
    seconds = std::max(seconds, other.seconds);
    joules += other.joules;
    coverage = std::min(coverage, other.coverage);
    work += other.work;
  }

  /// NaN unless all is covered, since the joules may be of several meters with different holes.
  [[nodiscard]] double mean_watts() const { return coverage == 1 ? joules / seconds : std::nan(""); }
  /// NaN unless there is such work, and all its energy is known.
  [[nodiscard]] double per_joule(double amount) const {
    return amount > 0 && joules > 0 && coverage == 1 ? amount / joules : std::nan("");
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
  std::vector<std::string> warnings;
};

}  // namespace powermeter::sections
