#include "analysis/results/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <numeric>

#include <boost/math/distributions/students_t.hpp>

#include "analysis/results/percentile.hpp"

namespace powermeter {
namespace {

// Fewer runs cannot show what is usual.
constexpr std::size_t fewest_for_patterns = 5;

double square(double value) {
  return value * value;
}

/// Of a sum of independent estimates, by Welch and Satterthwaite.
Variance combine(std::initializer_list<Variance> terms) {
  double sum = 0;
  for (const Variance& term : terms) sum += term.value;
  if (!(sum > 0)) return {};
  double spread = 0;
  for (const Variance& term : terms) spread += square(term.value / sum) / term.degrees_of_freedom;
  return {sum, 1 / spread};
}

Variance scaled(const Variance& variance, double factor) {
  return {square(factor) * variance.value, variance.degrees_of_freedom};
}

}  // namespace

double student_quantile(double degrees_of_freedom, double probability) {
  using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return quantile(boost::math::students_t_distribution<double, InDoubles>(degrees_of_freedom), probability);
}

Estimate Estimate::of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  Estimate estimate;
  estimate.mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += square(value - estimate.mean);
  estimate.deviation = std::sqrt(squares / (count - 1));
  estimate.least = *std::min_element(values.begin(), values.end());
  estimate.most = *std::max_element(values.begin(), values.end());
  estimate.of_mean = {square(estimate.deviation) / count, count - 1};
  return estimate;
}

Interval Estimate::interval() const {
  const auto reach_of = [](const Variance& variance) {
    return student_quantile(variance.degrees_of_freedom, 0.975) * std::sqrt(variance.value);
  };
  const double reach = std::hypot(reach_of(of_mean), reach_of(scaled(of_baseline, baseline_weight)));
  return {mean - reach, mean + reach};
}

// The ratios r for which numerator - r * denominator cannot be told from zero.
std::optional<Interval> ratio_interval(const Estimate& numerator, const Estimate& denominator) {
  const double ratio = numerator.mean / denominator.mean;
  if (!std::isfinite(ratio)) return std::nullopt;
  const Variance at_ratio =
      combine({numerator.of_mean, scaled(denominator.of_mean, ratio),
               scaled(numerator.of_baseline, numerator.baseline_weight - ratio * denominator.baseline_weight)});
  const double t_squared = square(student_quantile(at_ratio.degrees_of_freedom, 0.975));
  const auto term = [&](const Estimate& a, const Estimate& b, double scatter) {
    return a.mean * b.mean - t_squared * (scatter + a.baseline_weight * b.baseline_weight * a.of_baseline.value);
  };
  const double leading = term(denominator, denominator, denominator.of_mean.value);
  if (leading <= 0) return std::nullopt;
  const double middle = term(numerator, denominator, 0) / leading;
  const double reach =
      std::sqrt(std::max(square(middle) - term(numerator, numerator, numerator.of_mean.value) / leading, 0.0));
  return Interval{middle - reach, middle + reach};
}

std::vector<std::size_t> find_outliers(std::span<const double> values) {
  if (values.size() < fewest_for_patterns) return {};
  std::vector<double> scratch(values.begin(), values.end());
  const double median = percentile(scratch, 50);
  for (double& value : scratch) value = std::fabs(value - median);
  // The median distance stands for a deviation that outliers cannot inflate. Among few runs it is often small by
  // chance.
  const double limit = std::max(7 * 1.4826 * percentile(scratch, 50), 0.02 * std::fabs(median));
  std::vector<std::size_t> outliers;
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (std::fabs(values[index] - median) > limit) outliers.push_back(index);
  }
  return outliers;
}

std::optional<double> find_drift(std::span<const double> values) {
  if (values.size() < fewest_for_patterns) return std::nullopt;
  const auto count = static_cast<double>(values.size());
  const Estimate all = Estimate::of(values);
  const double place_squares = count * (square(count) - 1) / 12;
  double products = 0;
  for (double place = -(count - 1) / 2; const double value : values) products += place++ * (value - all.mean);
  const double slope = products / place_squares;
  const double residual_squares = std::max(square(all.deviation) * (count - 1) - slope * products, 0.0);
  const double slope_error = std::sqrt(residual_squares / (count - 2) / place_squares);
  const double share = slope * (count - 1) / std::fabs(all.mean);
  const bool is_clear = std::fabs(slope) > student_quantile(count - 2, 0.995) * slope_error;
  return is_clear && std::isfinite(share) && std::fabs(share) > 0.01 ? std::optional(share) : std::nullopt;
}

}  // namespace powermeter
