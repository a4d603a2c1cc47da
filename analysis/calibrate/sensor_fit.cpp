#include "analysis/calibrate/sensor_fit.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/results/statistics.hpp"

namespace powermeter {
namespace {

constexpr double fewest_counts_moved = 10;

}  // namespace

std::optional<SensorFit> fit_sensor(std::span<const SensorPoint> points, std::optional<double> known_slope,
                                    int max_count) {
  if (points.empty()) return std::nullopt;
  const auto n = static_cast<double>(points.size());
  SensorPoint mean;
  double least = points[0].amperes;
  double most = least;
  for (const SensorPoint& point : points) {
    mean = {mean.amperes + point.amperes / n, mean.count + point.count / n,
            std::max(mean.count_error, point.count_error)};
    least = std::min(least, point.amperes);
    most = std::max(most, point.amperes);
  }
  const bool fits_slope = most > least;
  if (!fits_slope && !(most == 0 && known_slope)) return std::nullopt;

  double spread = 0;
  double covariance = 0;
  for (const SensorPoint& point : points) {
    spread += (point.amperes - mean.amperes) * (point.amperes - mean.amperes);
    covariance += (point.amperes - mean.amperes) * (point.count - mean.count);
  }
  SensorFit fit{fits_slope ? covariance / spread : known_slope.value_or(0), 0, {}, 0};
  fit.zero_count = mean.count - fit.counts_per_ampere * mean.amperes;
  const double moved = std::fabs(fit.counts_per_ampere) * (most - least);
  if (fits_slope && !(moved >= std::max(fewest_counts_moved, 20 * mean.count_error))) {
    throw Error(fmt::format(
        "the loads move its reading by only {:.1f} counts; is the load on this line, and large enough?", moved));
  }

  double squares = 0;
  for (const SensorPoint& point : points) {
    const double residual = point.count - fit.zero_count - fit.counts_per_ampere * point.amperes;
    if (std::fabs(residual) > std::max(2.0, 0.01 * moved)) {
      throw Error(
          fmt::format("with {:g} A, its points are {:.1f} counts off a straight line; check that load, or start "
                      "the line again from no load",
                      points.back().amperes, std::fabs(residual)));
    }
    squares += residual * residual;
    fit.residual_amperes.push_back(residual / fit.counts_per_ampere);
  }
  if (fit.zero_count < 0 || fit.zero_count > max_count) {
    throw Error(fmt::format("the fit puts no load at {:.0f} counts, outside 0 to {}; check the loads", fit.zero_count,
                            max_count));
  }

  // The points' own errors, or their scatter about the line where that is more than those explain.
  const std::size_t freedom = points.size() - (fits_slope ? 2 : 1);
  const double scatter = freedom > 0 ? std::sqrt(squares / static_cast<double>(freedom)) : 0;
  const double margin = scatter > 2 * mean.count_error ? student_quantile(static_cast<double>(freedom), 0.975) * scatter
                                                       : student_quantile(9, 0.975) * mean.count_error;
  const double reach = std::max({std::fabs(mean.amperes), most - mean.amperes, mean.amperes - least});
  fit.uncertainty_amperes =
      margin * std::sqrt(1 / n + (fits_slope ? reach * reach / spread : 0)) / std::fabs(fit.counts_per_ampere);
  return fit;
}

}  // namespace powermeter
