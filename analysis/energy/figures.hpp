#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <powermeter/samples.hpp>

#include "analysis/energy/distribution.hpp"
#include "analysis/energy/lone_values.hpp"

// What is known of a stretch of time. A figure that no value backs is NaN.

namespace powermeter {

struct Span {
  Time from;
  Time to;
};

/// A line, or a sum of lines.
struct Tally {
  double joules = 0;
  double mean_watts = std::nan("");
  double coverage = 0;
  double net_joules = std::nan("");
  double idle_watts = std::nan("");
  std::optional<Percentiles> percentiles{};
  std::uint64_t samples = 0;
  std::uint64_t missing = 0;
  std::uint64_t clipped = 0;

  [[nodiscard]] double peak_watts() const { return percentiles ? percentiles->back() : std::nan(""); }
};

struct MeterFigures {
  std::vector<Tally> lines;
  Tally sum;
  std::vector<LoneValue> lone_values{};  ///< The weightiest, and none of a section.
};

struct Figures {
  double seconds = 0;
  std::vector<MeterFigures> meters;
  Tally total;  ///< It has no percentiles if a cell is empty, or for several meters, whose rows do not coincide.

  [[nodiscard]] double energy_delay() const { return total.joules * seconds; }
};

struct MeterNames {
  std::string meter;
  std::vector<std::string> lines;
};

/// As users see them: `meter.line` if there are several meters.
std::vector<std::string> full_line_names(std::span<const MeterNames> meters);

/// Fills in the sums from the lines. A sum is covered only as well as its worst line.
void add_up(Figures& figures);

/// Fills in the idle watts, and the joules above them in the time that is covered.
void subtract_idle(Figures& figures, const Figures& idle);

/// Counts are totals instead. There must be a run.
Figures mean_of(std::span<const Figures* const> runs);

}  // namespace powermeter
