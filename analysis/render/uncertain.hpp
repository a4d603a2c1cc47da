#pragma once

// Figures of several runs, with no more digits than their scatter supports.

#include "analysis/results/results.hpp"

namespace powermeter {

/// To the second digit of `reach`, or with `most_decimals` if that is fewer or `reach` is not known.
std::string rounded_for(double value, double reach, int most_decimals);

/// The same, with about five digits, a prefix and a unit.
std::string rounded_with_unit(double value, double reach, std::string_view unit);

inline std::string_view unit_of(Measure measure) {
  return measure == in_seconds ? "s" : "J";
}

/// Half of the interval, as a share of the mean. NaN for a single run.
double relative_reach(const Summary& summary, Measure measure);

/// Such as "4210 +/- 35". An interval that would reach below zero is left out.
std::string mean_with_reach(const Summary& summary, Measure measure, bool has_unit);

/// Such as "1.052 (1.031 to 1.074)".
std::string ratio_with_interval(const Ratio& ratio);

/// A sentence on a ratio of joules to `other`, or on why there is none.
std::string describe_ratio(const std::string& name, const std::string& other, const Ratio& ratio);

}  // namespace powermeter
