#pragma once

// What is known of a stretch of time. A figure that no value backs is NaN.

#include <cmath>

#include "analysis/energy/distribution.hpp"
#include "analysis/energy/lone_values.hpp"
#include "analysis/energy/sums.hpp"

namespace powermeter {

/// Of a line, or a total of lines.
struct LineFigures {
  double joules = 0;
  double mean_watts = std::nan("");
  double coverage = 0;   ///< The share of the time that was measured,
  double estimated = 0;  ///< the share that was bridged,
  double in_holes = 1;   ///< and the share that has no energy. For a total, that is the time in which no line has any.
  double counted_seconds = 0;  ///< Measured or bridged.
  double net_joules = std::nan("");
  double idle_watts = std::nan("");
  double least_watts = std::nan("");
  double peak_watts = std::nan("");
  std::optional<Percentiles> percentiles{};
  std::uint64_t samples = 0;
  std::uint64_t missing = 0;
  std::uint64_t clipped = 0;
  bool is_column = true;    ///< False for a line that its meter had only at other times.
  bool is_in_sum = true;    ///< Of its meter,
  bool is_in_total = true;  ///< and of all.

  /// For a total of lines that may overlap.
  void withhold();

  [[nodiscard]] bool is_dead() const { return is_column && counted_seconds == 0; }
  /// Whether it lacks some of its energy, but not all.
  [[nodiscard]] bool has_holes() const { return in_holes > 0 && counted_seconds > 0; }
};

/// How a line lies to the others.
struct LinePlace {
  std::string node{};    ///< In lower case. Empty if it is not known.
  std::string inside{};  ///< What holds its watts already, so that the total leaves it out.
  bool is_inside_own_meter = false;
  bool is_inside_own_node = false;
  bool may_overlap = false;           ///< Nothing says whether it holds others, so there is no total,
  bool may_overlap_in_meter = false;  ///< nor one of its meter,
  bool may_overlap_in_node = false;   ///< nor one of its node.
  bool is_chip_estimate = false;
};

struct MeterNames {
  std::string meter;
  std::vector<std::string> lines;
  std::vector<LinePlace> places{};  ///< Those inside their own meter come last. Empty if nothing overlaps.

  [[nodiscard]] std::size_t summed_lines() const;
  [[nodiscard]] bool has_sum() const;
};

struct MeterFigures {
  std::vector<LineFigures> lines;
  LineFigures sum;                       ///< It has no peak or percentiles if a cell is empty.
  std::vector<LoneValue> lone_values{};  ///< The weightiest, and none of a section.
  std::vector<Span> counted{};           ///< When any line has a value. `Figures::of` uses these up.
  std::size_t summed_lines = lines.size();
};

struct Figures {
  double seconds = 0;
  std::vector<MeterFigures> meters{};
  LineFigures total{};  ///< For several meters it has no peak or percentiles, since their rows do not coincide.

  /// The total is of the outermost lines, by the places in `names`.
  static Figures of(std::vector<MeterFigures> meters, double seconds, std::span<const MeterNames> names);

  [[nodiscard]] double energy_delay() const { return total.joules * seconds; }

  /// Whether the joules are of all the time, in every line that has any. Only such can be compared.
  [[nodiscard]] bool has_no_holes() const;
};

/// As users see them: `meter.line` if there are several meters.
std::vector<std::string> full_line_names(std::span<const MeterNames> meters);

/// Of a window that lasts `seconds`, without percentiles.
MeterFigures figures_of(const MeterSums& sums, double seconds);

/// Fills in the idle watts, and the joules above them in the time that counts.
void subtract_idle(Figures& figures, const Figures& idle);

/// For a window of which only means are left: their extremes and percentiles are not the meter's.
void forget_extremes(Figures& figures);

/// Counts are totals instead. There must be a run.
Figures mean_of(std::span<const Figures* const> runs);

}  // namespace powermeter
