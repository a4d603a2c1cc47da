#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "analysis/energy/slices.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter {

/// Joules, with the time that they cover. Times are microseconds, which doubles add exactly.
struct EnergySum {
  double microjoules = 0;
  double measured = 0;
  double estimated = 0;
  double absent = 0;  ///< The time in which the line was no column.

  void add(double watts, double micros, const Cover& cover = fully_measured) {
    if (cover.counted() > 0) microjoules += watts * (cover.counted() * micros);
    measured += cover.measured * micros;
    estimated += cover.estimated * micros;
    if (!cover.is_column) absent += micros;
  }

  EnergySum& operator+=(const EnergySum& other) {
    return *this = {microjoules + other.microjoules, measured + other.measured, estimated + other.estimated,
                    absent + other.absent};
  }

  EnergySum operator-(const EnergySum& other) const {
    return {microjoules - other.microjoules, measured - other.measured, estimated - other.estimated,
            absent - other.absent};
  }

  [[nodiscard]] double joules() const { return microjoules / 1e6; }
  /// The time whose joules count.
  [[nodiscard]] double counted() const { return measured + estimated; }
  /// NaN if there is no value.
  [[nodiscard]] double mean_watts() const { return counted() > 0 ? microjoules / counted() : std::nan(""); }
};

/// The same, with what else the values of a line or a total show.
struct LineSum : EnergySum {
  double least_watts = std::numeric_limits<double>::infinity();
  double most_watts = -std::numeric_limits<double>::infinity();
  std::uint64_t samples = 0;
  std::uint64_t missing = 0;
  std::uint64_t clipped = 0;

  void merge(const LineSum& other);
};

/// The part of `MeterSums` whose size is fixed.
struct TotalSums {
  Span span{};             ///< From the first slice to the last.
  double micros = 0;       ///< Of all the slices, holes included.
  std::uint64_t rows = 0;  ///< Those whose time lies in it.
  bool is_hole = true;     ///< It holds nothing else.
  LineSum total{};
};

/// What some slices of one meter add up to.
struct MeterSums : TotalSums {
  explicit MeterSums(std::size_t line_count = 0) : lines(line_count) {}

  /// As far as it lies in `window`.
  void add(const Slice& slice, const Span& window = all_time);

  /// Whether a line has been added or removed since the slices so far.
  [[nodiscard]] bool has_other_columns_than(const Slice& slice) const;

  /// With later ones, of the same lines.
  void merge(const MeterSums& later);

  std::vector<LineSum> lines;
  std::size_t summed_lines = ~std::size_t{0};  ///< The total is of at most this many, from the first.
};

/// How many of a slice's rows fall to a part of it. A folded one is shared in proportion.
std::uint64_t rows_in(const Slice& slice, const Span& part);

}  // namespace powermeter
