#pragma once

#include "analysis/crosscheck/paired_watts.hpp"
#include "analysis/results/statistics.hpp"

namespace powermeter {

/// How one meter's watts follow another's: other = slope * reference + offset, once other is moved earlier by the lag.
struct Crosscheck {
  /// NaN if it cannot be told.
  struct Figure {
    double value = std::nan("");
    std::optional<Interval> interval{};  ///< Of 95%.
  };

  std::string reference;
  std::string other;
  Figure lag{};
  Figure slope{};
  Figure offset{};
  Figure r2{};
  Figure ratio{};
  std::vector<PairedWatts> pairs{};  ///< What it rests on.
  bool is_simulated = false;
  std::vector<Warning> warnings{};

  /// Throws `InputError`.
  static Crosscheck of(const ReportRequest& reference, const ReportRequest& other, double largest_lag);
};

}  // namespace powermeter
