// Values that are well framed but cannot be true, or may not be.

#include <cmath>

#include <fmt/core.h>

#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/simulated_meter.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

/// A minute of 100 W on each channel, but for line 1 in some frames, logged as `log.csv`.
Outcome log_lmg_bytes(const TempDir& dir, const std::map<int, float>& odd_watts, const Arguments& options = {}) {
  std::string wire;
  for (int frame = 0; frame < 1200; ++frame) {
    const float usual = frame % 2 == 0 ? 100.01F : 99.99F;
    wire += lmg_frame(std::array{usual, odd_watts.contains(frame) ? odd_watts.at(frame) : usual, usual, usual});
  }
  return run(program({"stream", "--device", "lmg450", dir.write("wire", wire), "--rate", "20", "--force", "-o",
                      dir / "log.csv"}) +
             options);
}

}  // namespace

TEST_CASE("values: an impossible one is an empty cell and an event and no energy") {
  const TempDir dir;
  const Outcome outcome =
      log_lmg_bytes(dir, {{100, 4.3e11F}, {200, -6.5e6F}, {300, 3e-37F}, {400, 3e38F}}, {"--strict"});
  CHECK(outcome.status == 3);
  check_contains(outcome.err, "line1 read 4.3e+11 W, beyond the limit of 1000000 W");
  check_contains(outcome.err, "no gap; 4 impossible values left out");
  const Table log = Table::load(dir / "log.csv");
  const std::vector<JsonObject> events = load_events(dir / "log.csv.events.jsonl", "impossible_value");
  REQUIRE(events.size() == 4);
  for (std::size_t row = 100; const JsonObject& event : events) {
    CHECK(std::isnan(log.rows[row][2]));
    CHECK(log.rows[row][1] == 100.01);
    CHECK(event.number("time") == log.rows[row][0]);
    row += 100;
  }
  const JsonObject report = report_of({dir / "log.csv"});
  CHECK(report.number("joules") == near(24000, 1e-5));
  check_contains(report.text("warnings/0"), "4 values could not be true");
}

TEST_CASE("values: a lone one stays and is named if it moves the joules") {
  const TempDir dir;
  const std::string warning = "25600 W among 100 W on line1 at time 5.000000";
  // The second adds 15 J of 24,000, and the two after it are a real burst.
  const Outcome outcome =
      log_lmg_bytes(dir, {{100, 25600.F}, {200, 400.F}, {300, 5000.F}, {301, 5000.F}}, {"--strict"});
  CHECK(outcome.status == 0);
  check_contains(outcome.err, "a lone value, far from its neighbours: " + warning);
  const JsonObject report = report_of({dir / "log.csv"});
  CHECK(report.number("joules") == near(24000 + 1275 + 15 + 490, 1e-5));
  check_contains(report.text("warnings/0"), "a lone value, far from its neighbours: " + warning);
  CHECK_FALSE(report_of({dir / "log.csv", "--from", "6s"}).has("warnings/0"));

  for (const int frame : {0, 1199}) check_contains(log_lmg_bytes(dir, {{frame, 25600.F}}).err, "a lone value");
  log_lmg_bytes(dir, {{100, 25600.F}}, {"--max-watts", "2000"});
  CHECK(report_of({dir / "log.csv"}).number("joules") == near(24000, 1e-5));
  check_contains(log_lmg_bytes(dir, {{100, 2e6F}}, {"--max-watts", "1e9"}).err, "1 impossible value");
  for (const char* limit : {"0", "-5", "lots"})
    check_contains(log_lmg_bytes(dir, {}, {"--max-watts", limit}).err, "--max-watts: expected");
}

TEST_CASE("values: a change of load beside a hole is no lone value") {
  const TempDir dir;
  const std::string log = dir.write("log.csv", "time,a_W\n0.1,50\n0.2,50\n0.3,50\n0.4,200\n5.1,50\n5.2,50\n5.3,50\n");
  CHECK_FALSE(contains(run(program({"report", log})).err, "lone"));
}

TEST_CASE("values: overrange is counted as clipping and no value is not") {
  const TempDir dir;
  const Outcome outcome = log_lmg_bytes(dir, {{1, 9.9e37F}, {2, -9.9e37F}, {3, INFINITY}, {4, 9.91e37F}, {5, NAN}});
  check_contains(outcome.err, "line1 is clipped");
  check_contains(outcome.err, "no gap; 3 readings clipped; 1 line clipping");
  check_contains(run(program({"report", dir / "log.csv"})).err, "count 3 clipped samples");
}

TEST_SUITE_BEGIN("live");

TEST_CASE("values: run warns of overrange") {
  const SimulatedMeter meter("lmg450", {"--load", "square:100,900,0.4s", "--range", "500"});
  const Outcome outcome = run(meter.run({"--strict", "--", "sleep", "1"}));
  CHECK(outcome.status == 3);
  check_contains(outcome.err, "clipped samples on every line");
  CHECK(meter.results().number("clipped") >= 24);
  check_contains(run(meter.command("doctor") + Arguments{"--duration", "0.5s"}).out, "line0 was clipped");
  check_contains(run(meter.command("doctor") + Arguments{"--duration", "0.5s", "--max-watts", "50"}).out,
                 "values could not be true");
}

TEST_CASE("values: max_watts narrows a board's range in its log and its capture") {
  const SimulatedMeter meter("ardupower", {"--load", "square:20,100,0.2s"});
  const std::string configuration = meter.dir().write(
      "meters.conf",
      fmt::format("[a]\ndevice = ardupower\nport = {}\ncalibration = {}\nlines = 0-1\nmax_watts = 60 W\n", meter.port(),
                  meter.calibration()));
  const std::string capture = meter.dir() / "run.capture";
  REQUIRE(run(program({"stream", "--config", configuration, "--meter", "a", "--sum", "--duration", "1s", "-o",
                       meter.log(), "--capture", capture}))
              .status == 0);
  double empty_cells = 0;
  for (const std::vector<double>& row : Table::load(meter.log()).rows) {
    CHECK_FALSE(row[1] > 60);
    CHECK(std::isnan(row[3]) == (std::isnan(row[1]) || std::isnan(row[2])));
    empty_cells += (std::isnan(row[1]) ? 1 : 0) + (std::isnan(row[2]) ? 1 : 0);
  }
  CHECK(empty_cells == near(3922, 0.05));
  CHECK(load_events(meter.events(), "summary").at(0).number("impossible_values") == empty_cells);
  CHECK(load_events(meter.events(), "impossible_value").size() <= 6);
  CHECK(run(program({"stream", capture, "--sum"})).out == slurp(meter.log()));
}

TEST_SUITE_END();

}  // namespace powermeter::test
