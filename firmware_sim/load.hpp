#pragma once

#include <cstdint>
#include <vector>

namespace powermeter::sim {

/// The power on each line: steps of constant watts, repeated for ever. So its energy is known exactly.
class Load {
 public:
  struct Step {
    double seconds = 0;
    std::vector<double> watts;  ///< For each line; one value stands for all. NaN is a reading that is missing.
  };

  explicit Load(std::vector<Step> steps);

  static Load constant(double watts);
  /// Low first, then high, for half the period each.
  static Load square(double low_watts, double high_watts, double period_seconds);
  /// Idle, then rounds of computing and communicating with a checkpoint now and then. Each line has its own size.
  static Load hpc_job(std::size_t lines, std::uint64_t seed);

  /// Writes each line's mean watts between two times. Before time 0 the first step holds.
  void mean_watts(double from_seconds, double to_seconds, std::vector<double>& out) const;

 private:
  std::vector<Step> steps_;
  std::vector<double> ends_;
};

}  // namespace powermeter::sim
