#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "firmware_sim/load.hpp"

namespace powermeter::sim {

/// The mean watts of one measuring cycle after another, even where the load is replaced in the middle of one.
class CycleMean {
 public:
  CycleMean(Load load, std::size_t lines) : load_(std::move(load)), joules_(lines), watts_(lines) {}

  [[nodiscard]] double began() const { return began_; }

  void begin(double seconds) {
    if (!load_began_) load_began_ = seconds;
    began_ = measured_until_ = seconds;
    std::fill(joules_.begin(), joules_.end(), 0.0);
  }

  void set_load(Load load, double seconds) {
    if (load_began_) measure_until(seconds);
    load_ = std::move(load);
  }

  /// Also begins the next.
  std::vector<double> end(double seconds) {
    measure_until(seconds);
    std::vector<double> means = joules_;
    for (double& mean : means) mean /= seconds - began_;
    begin(seconds);
    return means;
  }

 private:
  void measure_until(double seconds) {
    if (seconds <= measured_until_) return;
    load_.mean_watts(measured_until_ - load_began_.value_or(0), seconds - load_began_.value_or(0), watts_);
    for (std::size_t line = 0; line < watts_.size(); ++line)
      joules_[line] += watts_[line] * (seconds - measured_until_);
    measured_until_ = seconds;
  }

  Load load_;
  std::optional<double> load_began_;
  double began_ = 0;
  double measured_until_ = 0;
  std::vector<double> joules_;
  std::vector<double> watts_;
};

}  // namespace powermeter::sim
