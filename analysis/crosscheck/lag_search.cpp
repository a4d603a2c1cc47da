#include "analysis/crosscheck/lag_search.hpp"

#include <algorithm>

namespace powermeter {
namespace {

constexpr double most_lags = 1000;
constexpr double most_pairs_in_scan = 4e6;
constexpr std::size_t most_pairs_at_peak = 20'000;
constexpr std::size_t most_peaks = 8;

struct Peak {
  double lag = 0;
  double r2 = 0;
};

bool is_nearer(const Peak& one, const Peak& another) {
  return std::fabs(one.lag) < std::fabs(another.lag);
}

/// The top of each hill that is nearly as high as the highest: that one, and then those nearest to no lag.
std::vector<Peak> scan(const JouleCurve& reference, const JouleCurve& other, double step, int steps) {
  const Pairing pairing(reference, other, 2 * step, static_cast<std::size_t>(most_pairs_in_scan / steps));
  std::vector<Peak> all;
  for (int at = -steps; at <= steps; ++at) all.push_back({at * step, LineFit(pairing.at(at * step)).r2()});
  const double floor = 0.6 * std::ranges::max(all, {}, &Peak::r2).r2;
  std::vector<Peak> peaks;
  for (bool is_on_hill = false; const Peak& point : all) {
    if (!std::exchange(is_on_hill, point.r2 >= floor) && is_on_hill) peaks.push_back(point);
    if (is_on_hill && point.r2 > peaks.back().r2) peaks.back() = point;
  }
  std::iter_swap(peaks.begin(), std::ranges::max_element(peaks, {}, &Peak::r2));
  std::sort(peaks.begin() + 1, peaks.end(), is_nearer);
  peaks.resize(std::min(peaks.size(), most_peaks));
  return peaks;
}

Peak climb(const Pairing& pairing, double lag, double step, double finest) {
  Peak best{lag, LineFit(pairing.at(lag)).r2()};
  while (step > finest) {
    const double centre = best.lag;
    for (const double side : {-step, -step / 2, step / 2, step}) {
      const double r2 = LineFit(pairing.at(centre + side)).r2();
      if (r2 > best.r2) best = {centre + side, r2};
    }
    step /= 2;
  }
  return best;
}

}  // namespace

std::optional<Lag> find_lag(const JouleCurve& reference, const JouleCurve& other, double reach) {
  const double period = std::max(reference.period(), other.period());
  const double step = std::max(period / 4, reach / most_lags);
  const int steps = std::max(static_cast<int>(reach / step), 1);
  const Pairing pairing(reference, other, 0, most_pairs_at_peak);
  std::vector<Peak> peaks = scan(reference, other, step, steps);
  for (Peak& peak : peaks) peak = climb(pairing, peak.lag, step, period / 64);
  const double least_misfit = 1 - std::ranges::max(peaks, {}, &Peak::r2).r2;
  std::erase_if(peaks, [&](const Peak& peak) { return 1 - peak.r2 > 1.25 * least_misfit + 0.002; });
  std::ranges::sort(peaks, is_nearer);
  const Peak& best = peaks.front();
  if (std::fabs(best.lag) >= steps * step) return std::nullopt;

  // The lags whose misfit an F test cannot tell from the best one's. Rows say little of what happens within them.
  const double worth = independent_pairs(pairing.at(best.lag), true);
  const double limit = (1 - best.r2) * (1 + std::pow(student_quantile(worth - 2, 0.975), 2) / (worth - 2));
  const auto edge = [&](double side) {
    double away = period / 2;
    while (away < reach && 1 - LineFit(pairing.at(best.lag + side * away)).r2() <= limit) away *= 1.25;
    return best.lag + side * away;
  };
  return Lag{best.lag, {edge(-1), edge(1)}, peaks.size() > 1 ? std::optional(peaks[1].lag) : std::nullopt};
}

}  // namespace powermeter
