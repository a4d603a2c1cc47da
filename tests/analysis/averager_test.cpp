#include "analysis/energy/averager.hpp"

#include <algorithm>
#include <cmath>

#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"

namespace powermeter::test {
namespace {

using namespace std::chrono_literals;

Rows means_of(const Rows& rows, std::chrono::microseconds interval) {
  Averager averager(1, interval, false);
  Rows means;
  const auto keep = [&](const Batch& batch) {
    means.times.insert(means.times.end(), batch.times.begin(), batch.times.end());
    means.values.insert(means.values.end(), batch.values.begin(), batch.values.end());
  };
  for (std::size_t row = 0; row < rows.size(); ++row)
    keep(averager.add({1, {&rows.times[row], 1}, {}, {&rows.values[row], 1}}));
  keep(averager.finish());
  return means;
}

/// The energy rule, written out apart from the product.
double joules_of(const Rows& rows) {
  std::vector<double> intervals;
  for (std::size_t row = 1; row < rows.size(); ++row) {
    intervals.push_back(std::chrono::duration<double>(rows.times[row] - rows.times[row - 1]).count());
  }
  std::vector<double> sorted = intervals;
  std::sort(sorted.begin(), sorted.end());
  const double period = sorted[sorted.size() / 2];
  double joules = rows.values[0] * period;
  for (std::size_t row = 1; row < rows.size(); ++row) {
    const double interval = intervals[row - 1];
    joules += rows.values[row] * (interval > 1 && interval > 3 * period ? period : interval);
  }
  return joules;
}

}  // namespace

TEST_CASE("averager: a value across an edge is shared and the last mean is shorter") {
  const Rows means = means_of({{Time(2s), Time(4s), Time(6s), Time(8s)}, {}, {10, 40, 10, 70}}, 3s);
  CHECK(means.times == Cells<Time>{Time(3s), Time(6s), Time(8s)});
  CHECK(means.values == Cells<double>{20, 20, 70});
}

TEST_CASE("averager: means keep the energy across short gaps and holes") {
  sim::Random random(1);
  Rows rows;
  Time time(1000s);
  for (int row = 0; row < 20000; ++row) {
    time += row % 7000 == 6999 ? 60s : row % 500 == 499 ? 300ms : 2040us;
    rows.times.push_back(time);
    rows.values.push_back(random.between(0, 100));
  }
  for (const std::chrono::microseconds interval : {1ms, 100ms, 1000ms, 2500ms}) {
    CHECK(joules_of(means_of(rows, interval)) == doctest::Approx(joules_of(rows)).epsilon(1e-9));
  }
}

TEST_CASE("averager: missing values are left out and an interval with none is empty") {
  Rows rows;
  for (int row = 1; row <= 60; ++row) {
    rows.times.emplace_back(row * 50ms);
    rows.values.push_back(row == 5 || (row > 20 && row <= 45) ? std::nan("") : row <= 20 ? 8 : 2);
  }
  const Rows means = means_of(rows, 1s);
  REQUIRE(means.size() == 3);
  CHECK(means.values[0] == 8);
  CHECK(std::isnan(means.values[1]));
  CHECK(means.values[2] == 2);
}

}  // namespace powermeter::test
