#include "firmware_sim/load.hpp"

#include <algorithm>
#include <cmath>

#include "firmware_sim/random.hpp"

namespace powermeter::sim {

Load::Load(std::vector<Step> steps) : steps_(std::move(steps)) {
  double end = 0;
  for (const Step& step : steps_) ends_.push_back(end += step.seconds);
}

Load Load::constant(double watts) {
  return Load(std::vector{Step{3600, {watts}}});
}

Load Load::square(double low_watts, double high_watts, double period_seconds) {
  return Load({{period_seconds / 2, {low_watts}}, {period_seconds / 2, {high_watts}}});
}

Load Load::hpc_job(std::size_t lines, std::uint64_t seed) {
  Random random(seed);
  std::vector<double> peak_watts(lines);
  for (double& peak : peak_watts) peak = random.between(12, 36);

  std::vector<Step> steps;
  const auto add = [&](double seconds, double share) {
    Step& step = steps.emplace_back(Step{seconds * random.between(0.8, 1.2), {}});
    for (const double peak : peak_watts) step.watts.push_back(peak * share * random.between(0.95, 1.05));
  };
  add(1, 0.25);
  for (int round = 1; round <= 24; ++round) {
    add(0.7, 0.95);
    add(0.2, 0.55);
    if (round % 8 == 0) add(1.2, 0.4);
  }
  add(2, 0.25);
  return Load(std::move(steps));
}

void Load::mean_watts(double from_seconds, double to_seconds, std::vector<double>& out) const {
  std::fill(out.begin(), out.end(), 0.0);
  double at = from_seconds < 0 ? from_seconds : std::fmod(from_seconds, ends_.back());
  auto index = static_cast<std::size_t>(std::upper_bound(ends_.begin(), ends_.end(), at) - ends_.begin());
  const double whole = to_seconds - from_seconds;
  for (double left = whole; left > 0;) {
    const double part = std::min(left, ends_[index] - at);
    const std::vector<double>& watts = steps_[index].watts;
    for (std::size_t line = 0; line < out.size(); ++line) {
      out[line] += (watts.size() == 1 ? watts[0] : line < watts.size() ? watts[line] : 0) * (part / whole);
    }
    left -= part;
    at = ends_[index];
    if (++index == steps_.size()) {
      index = 0;
      at = 0;
    }
  }
}

}  // namespace powermeter::sim
