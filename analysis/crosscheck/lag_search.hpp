#pragma once

#include "analysis/crosscheck/paired_watts.hpp"
#include "analysis/results/statistics.hpp"

namespace powermeter {

struct Lag {
  double seconds = 0;
  Interval interval{};
  std::optional<double> rival{};  ///< Another that fits as well, because the load repeats.
};

/// The lag within `reach` at which the two follow each other best. Nothing if that lies at the very limit.
std::optional<Lag> find_lag(const JouleCurve& reference, const JouleCurve& other, double reach);

}  // namespace powermeter
