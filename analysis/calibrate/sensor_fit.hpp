#pragma once

#include <optional>
#include <span>
#include <vector>

namespace powermeter {

struct SensorPoint {
  double amperes = 0;
  double count = 0;
  double count_error = 0;
};

struct SensorFit {
  double counts_per_ampere = 0;
  double zero_count = 0;
  std::vector<double> residual_amperes;  ///< For each point: what the fit reads there, less the truth.
  double uncertainty_amperes = 0;        ///< At 95%, at its worst between no load and the largest.
};

/// A straight line by least squares. Nothing if the points have only one load between them, unless that is no load
/// and `known_slope` is given. Throws `Error` if the line would mean nothing.
std::optional<SensorFit> fit_sensor(std::span<const SensorPoint> points, std::optional<double> known_slope,
                                    int max_count);

}  // namespace powermeter
