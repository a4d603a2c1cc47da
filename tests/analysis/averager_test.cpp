#include "analysis/energy/averager.hpp"

#include <algorithm>
#include <cmath>

#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

using namespace std::chrono_literals;

struct Mean {
  Time time;
  double watts = 0;
  double seconds = 0;
  double coverage = 0;
  double estimated = 0;
};

std::vector<Mean> means_of(const Table& table, Micros interval) {
  Averager averager(schema_of("lmg450", 1), interval, false);
  std::vector<Mean> means;
  const auto keep = [&](const Batch& batch) {
    for (std::size_t row = 0; row < batch.rows(); ++row)
      means.push_back(
          {batch.times[row], batch.value(row, 0), batch.value(row, 2), batch.value(row, 3), batch.value(row, 4)});
  };
  for (const std::vector<double>& row : table.rows)
    keep(averager.add({1, std::array{Time(to_micros(row[0]))}, {}, {&row[1], 1}}));
  keep(averager.finish());
  return means;
}

}  // namespace

TEST_CASE("averager: a value across an edge is shared and the last mean is shorter") {
  const std::vector<Mean> means = means_of(Table::parse("time,a\n2,10\n4,40\n6,10\n8,70\n"), 3s);
  REQUIRE(means.size() == 3);
  CHECK(std::array{means[0].time, means[1].time, means[2].time} == std::array{Time(3s), Time(6s), Time(8s)});
  CHECK(std::array{means[0].watts, means[1].watts, means[2].watts} == std::array{20.0, 20.0, 70.0});
}

TEST_CASE("averager: means keep the energy across short gaps and holes") {
  sim::Random random(1);
  Table table;
  double time = 1000;
  for (int row = 0; row < 20000; ++row) {
    time += row % 7000 == 6999 ? 60 : row % 500 == 499 ? 0.3 : 0.00204;
    table.rows.push_back({time, random.between(0, 100)});
  }
  const RuleSums truth = sums_between(table, 1, 0, time);
  for (const Micros interval : {1ms, 100ms, 1000ms, 2500ms}) {
    RuleSums sums;
    for (const Mean& mean : means_of(table, interval)) {
      sums.joules += mean.watts * mean.seconds;
      sums.estimated_seconds += mean.estimated * mean.seconds;
    }
    CHECK(sums.joules == near(truth.joules));
    CHECK(sums.estimated_seconds == near(truth.estimated_seconds));
  }
}

TEST_CASE("averager: a mean says how much of its time was measured") {
  Table table;
  for (int row = 1; row <= 60; ++row)
    table.rows.push_back({row * 0.05, row == 5 || (row > 20 && row <= 45) ? std::nan("") : row <= 20 ? 8 : 2});
  const std::vector<Mean> means = means_of(table, 1s);
  REQUIRE(means.size() == 3);
  CHECK(means[0].watts == 8);
  CHECK(means[0].coverage == near(0.95));
  CHECK(means[0].estimated == near(0.05));
  CHECK(std::isnan(means[1].watts));
  CHECK(means[2].watts == 2);
  CHECK(means[2].seconds == near(0.75));
}

}  // namespace powermeter::test
