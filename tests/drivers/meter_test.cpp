#include <thread>

#include <powermeter/meter.hpp>

#include "tests/support/checks.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {

using namespace std::chrono_literals;

TEST_SUITE_BEGIN("threads");

TEST_CASE("library: a meter yields batches and is stopped when destroyed") {
  SimulatedMeter simulated("ardupower", {"--load", "constant:30", "--noise", "0"});
  {
    Meter meter(
        {.device = "ardupower", .port = simulated.port(), .lines = "2,line9", .calibration = simulated.calibration()});
    REQUIRE(meter.lines().size() == 2);
    CHECK(meter.lines()[1].name == "line9");
    const std::optional<Batch> batch = meter.read();
    REQUIRE(batch);
    CHECK(batch->counts.size() == 2 * batch->rows());
    CHECK(batch->value(0, 1) == doctest::Approx(30).epsilon(0.01));
    CHECK(std::chrono::abs(batch->times[0] - std::chrono::system_clock::now()) < 30s);
  }
  CHECK(simulated.final_state() == "stopped");
}

TEST_CASE("library: another thread can stop a stream or the wait for its port") {
  const SimulatedMeter simulated("lmg450");
  for (const std::string& port : {simulated.port(), simulated.dir() / "absent"}) {
    Meter meter({.device = "lmg450", .port = port, .wait = true});
    const std::jthread stopper([&] {
      sleep_seconds(1);
      meter.stop();
    });
    std::size_t rows = 0;
    while (const std::optional<Batch> batch = meter.read()) rows += batch->rows();
    CHECK(rows == meter.totals().frames);
    CHECK((rows > 0) == (port == simulated.port()));
  }
}

TEST_CASE("library: a failure comes after the rows that preceded it") {
  const SimulatedMeter simulated("ardupower", {"--fault", "unplug=60s@0.5s"});
  Meter meter({.device = "ardupower", .port = simulated.port(), .reconnect = false});
  std::size_t rows = 0;
  const auto read_all = [&] {
    while (const std::optional<Batch> batch = meter.read()) rows += batch->rows();
  };
  CHECK_THROWS_AS(read_all(), Error);
  CHECK(rows > 150);
  CHECK(rows == meter.totals().frames);
}

TEST_CASE("library: the example in the docs runs") {
  const SimulatedMeter meter("ardupower", {"--load", "constant:20", "--noise", "0"});
  const Outcome outcome = run({POWERMETER_EXAMPLE, meter.port(), meter.calibration()});
  CHECK(outcome.status == 0);
  CHECK(std::stod(outcome.out) == doctest::Approx(20).epsilon(0.01));
}

TEST_SUITE_END();

}  // namespace powermeter::test
