#include "analysis/calibrate/sensor_fit.hpp"

#include <cmath>

#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"

namespace powermeter::test {
namespace {

std::optional<SensorFit> fit(const std::vector<SensorPoint>& points, std::optional<double> known_slope = {}) {
  return fit_sensor(points, known_slope, 1023);
}

}  // namespace

TEST_CASE("fit: least squares and its residuals") {
  const SensorFit line = fit({{0, 190, 0.05}, {1, 261, 0.05}, {2, 329, 0.05}}).value();
  CHECK(line.counts_per_ampere == doctest::Approx(69.5));
  CHECK(line.zero_count == doctest::Approx(190.5));
  CHECK(line.residual_amperes[1] == doctest::Approx(1 / 69.5));
}

TEST_CASE("fit: one load gives a line only as a new zero") {
  CHECK(!fit({{0, 190, 0.05}}));
  CHECK(!fit({{2, 330, 0.05}, {2, 331, 0.05}}, 70));
  CHECK(fit({{0, 195, 0.05}}, 70).value().zero_count == 195);
}

TEST_CASE("fit: a line that means nothing is refused") {
  CHECK_THROWS_WITH(fit({{0, 190, 0.05}, {2, 190.3, 0.05}}), doctest::Contains("is the load on this line"));
  CHECK_THROWS_WITH(fit({{0, 190, 0.05}, {2, 330, 0.05}, {4, 400, 0.05}}), doctest::Contains("off a straight line"));
  CHECK_THROWS_WITH(fit({{9, 330, 0.05}, {10, 400, 0.05}}), doctest::Contains("outside 0 to 1023"));
}

TEST_CASE("fit: the uncertainty holds the truth about as often as it says") {
  sim::Random random(1);
  int held = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::vector<SensorPoint> points;
    for (const double amperes : {0, 2, 5}) points.push_back({amperes, 190 + 70 * amperes + 0.1 * random.noise(), 0.1});
    const SensorFit line = fit(points).value();
    held +=
        std::fabs((190 + 70 * 5 - line.zero_count) / line.counts_per_ampere - 5) <= line.uncertainty_amperes ? 1 : 0;
  }
  CHECK(held >= 940);
  CHECK(held <= 995);
}

}  // namespace powermeter::test
