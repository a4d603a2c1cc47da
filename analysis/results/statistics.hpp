#pragma once

#include <optional>
#include <span>
#include <vector>

namespace powermeter {

struct Interval {
  double low = 0;
  double high = 0;
};

double student_quantile(double degrees_of_freedom, double probability);

/// The variance of an estimate, and how well that is known itself.
struct Variance {
  double value = 0;
  double degrees_of_freedom = 1;
};

/// The mean of repeated measurements. Each may rest on one shared baseline, whose error does not average out.
struct Estimate {
  double mean = 0;
  double deviation = 0;
  double least = 0;
  double most = 0;
  Variance of_mean;
  double baseline_weight = 0;  ///< By how much the mean falls if the baseline rises by one.
  Variance of_baseline;

  /// Needs two values.
  static Estimate of(std::span<const double> values);

  /// 95%, by Student's t. The baseline's interval is added in quadrature, so it can only widen the result.
  [[nodiscard]] Interval interval() const;
};

/// 95%, by Fieller's theorem. Nothing if the denominator cannot be told from zero.
std::optional<Interval> ratio_interval(const Estimate& numerator, const Estimate& denominator);

/// The indexes of values that lie far from the others.
std::vector<std::size_t> find_outliers(std::span<const double> values);

/// By what share of their mean the values rise from the first to the last, if they clearly rise or fall.
std::optional<double> find_drift(std::span<const double> values);

}  // namespace powermeter
