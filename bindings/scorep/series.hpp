#pragma once

#include <vector>

#include "analysis/energy/sums.hpp"

namespace powermeter::scorep {

/// The samples of one metric, each of which stands for the time since the one before. They begin and end with the run,
/// and a hole ends in a NaN.
class Series {
 public:
  struct Sample {
    Time time;
    double watts = 0;
  };

  /// Values are averaged until they cover `every`.
  Series(const Span& run, Micros every) : run_(run), every_(every), open_{run.from, run.from} {}

  /// The watts of a slice, or NaN. A sample ends only with a row.
  void add(const Slice& slice, double watts);

  /// Empty if there was no value at all.
  std::vector<Sample> finish();

 private:
  void end_interval();
  void skip_to(Time time);
  void keep(Time time, double watts);

  Span run_;
  std::chrono::microseconds every_;
  Span open_;
  EnergySum sum_;
  std::vector<Sample> samples_;
};

}  // namespace powermeter::scorep
