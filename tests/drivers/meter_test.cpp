#include <thread>

#include <powermeter/meter.hpp>

#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"
#include "tests/support/simulated_meter.hpp"
#include "tests/support/wire.hpp"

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

TEST_CASE("library: the examples in the docs run") {
  const SimulatedMeter meter("ardupower", {"--load", "constant:20", "--noise", "0"});
  CHECK(std::stod(run({POWERMETER_EXAMPLES "/example", meter.port(), meter.calibration()}).out) == near(20, 0.01));
  CHECK(std::stod(run({POWERMETER_EXAMPLES "/window_example"}).out) > 1);
}

TEST_CASE("library: it takes means and a sum and a cycle as stream does") {
  const SimulatedMeter simulated("lmg450", {"--load", "constant:30", "--noise", "0"});
  {
    Meter meter({.device = "lmg450",
                 .port = simulated.port(),
                 .count = 3,
                 .cycle = 100ms,
                 .every = 500ms,
                 .sum = true,
                 .output = simulated.log()});
    CHECK(meter.lines().back().name == "sum");
    std::vector<Time> times;
    while (const std::optional<Batch> batch = meter.read()) {
      times.insert(times.end(), batch->times.begin(), batch->times.end());
      CHECK(batch->value(0, 4) == near(120, 1e-6));
    }
    REQUIRE(times.size() == 3);
    CHECK(times[2] - times[1] == 500ms);
    CHECK(meter.totals().frames < 25);
  }
  CHECK(Table::load(simulated.log()).rows.size() == 3);
  CHECK(load_events(simulated.events(), "summary").size() == 1);
  check_contains(refusal_of([&] { Meter({.device = "lmg450", .port = "sim", .output = simulated.log()}); }), "exists");
}

TEST_CASE("library: nested windows agree with report on the same rows and with the truth") {
  SimulatedMeter simulated("ardupower", {"--load", "square:10,35,0.7s", "--fault", "lose=5@1.5s"});
  std::vector<Energy> energies;
  {
    Meter meter({.device = "ardupower",
                 .port = simulated.port(),
                 .calibration = simulated.calibration(),
                 .output = simulated.log()});
    Window outer = meter.measure();
    sleep_seconds(0.5);
    std::jthread([&] {
      Window inner = meter.measure();
      sleep_seconds(2);
      energies.push_back(inner.energy());
    }).join();
    static_cast<void>(meter.measure());
    sleep_seconds(12);  // Longer than rows are kept for a reader.
    energies.push_back(outer.energy());
    CHECK(meter.totals().rows_dropped == 0);
    sleep_seconds(0.3);
  }
  for (const Energy& energy : energies) {
    const JsonObject json = JsonObject::parse(energy.json);
    const JsonObject report = report_of({simulated.log(), "--from", json.text("from"), "--to", json.text("to")});
    CHECK(energy.joules == near(report.number("joules"), 1e-6));
    CHECK(energy.joules == near(joules_between(simulated.truth(), json.number("from"), json.number("to")), 0.001));
    CHECK(energy.frames_lost > 0);
    CHECK(energy.estimated > 0);
    CHECK(energy.lines.size() == 16);
  }
}

TEST_CASE("library: a window works on a daemon's meter and on a configured one and on a recording") {
  const SimulatedMeter simulated("lmg450", {"--load", "constant:30", "--noise", "0"});
  const RunningDaemon daemon(simulated);
  const std::string config = simulated.dir().write("meters.conf", "[wall]\nport = " + daemon.url() + "\nlines = 0-1\n");
  for (const Options& options :
       {Options{.port = daemon.url(), .lines = "0-1"}, Options{.meter = "wall", .config = config}}) {
    Meter meter(options);
    Window window = meter.measure();
    sleep_seconds(2);
    CHECK(window.energy().joules == near(60 * window.energy().seconds, 1e-6));
    CHECK(window.energy().coverage == near(1));
    CHECK(meter.read());
  }
  Meter recording({.device = "lmg450",
                   .port = simulated.dir().write(
                       "wire", lmg_frame(std::array{1.F, 2.F, 3.F, 4.F}) + lmg_frame(std::array{2.F, 4.F, 6.F, 8.F})),
                   .rate = 2});
  CHECK(recording.measure().energy().joules == near(15));
}

TEST_CASE("library: a window in which the meter goes away says so") {
  const SimulatedMeter simulated("lmg450", {"--load", "constant:30", "--noise", "0"});
  Meter meter({.device = "lmg450", .port = simulated.port()});
  Window window = meter.measure();
  sleep_seconds(2);
  simulated.inject("unplug=60s");
  sleep_seconds(2);
  CHECK(window.energy().coverage == near(0.5, 0.1));
  CHECK(window.energy().joules == near(240, 0.1));
  CHECK(!window.energy().warnings.empty());
}

TEST_SUITE_END();

}  // namespace powermeter::test
