#include <cmath>
#include <filesystem>

#include "drivers/meters/devices.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/model_bench.hpp"
#include "tests/support/pipeline_run.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {

TEST_CASE("smartpower3: the lines of a real one decode") {
  const std::string path = POWERMETER_SOURCE_DIR "/../shared/real/smartpower3/three-lines.txt";
  if (!std::filesystem::exists(path)) {
    MESSAGE("SKIPPED: ../shared/real is not there");
    return;
  }
  const Table log = Table::parse(
      run(program({"stream", "--device", "smartpower3", path, "--lines", "0", "--quantities", "W,V,A"})).out);
  CHECK(log.header == "time,input_W,input_V,input_A");
  CHECK(log.rows == std::vector<std::vector<double>>{
                        {0, 1.103, 15.321, 0.072}, {0.01, 1.287, 15.332, 0.084}, {0.02, 0.843, 15.328, 0.055}});
}

TEST_CASE("smartpower3: no flipped bit gives a wrong row") {
  const Recording recording = Recording::of(find_device("smartpower3"), 3);
  for (std::size_t bit = 8 * std::size_t{81}; bit < 16 * std::size_t{81}; ++bit) {
    std::string wire = recording.wire.substr(0, 3 * std::size_t{81});
    wire[bit / 8] = static_cast<char>(wire[bit / 8] ^ (1 << bit % 8));
    PipelineRun run(recording.setup, 0.0);
    run.feed(wire, [] { return std::size_t{50}; });
    for (std::size_t row = 0; row < run.times.size(); ++row) {
      const auto frame = static_cast<std::size_t>((run.times[row] - run.times[0]).count() / 10000);
      CHECK(run.values[3 * row] == recording.truth.rows.at(frame)[1]);
    }
    CHECK((run.times.size() == 3 || !run.events.empty()));
  }
}

TEST_CASE("smartpower3: older firmware is read") {
  for (const char* const firmware : {"1.6", "1.7"}) {
    const Recording recording = Recording::of(find_device("smartpower3"), 2000, {{"firmware", firmware}});
    CHECK(contains(recording.wire, ",100,") == (firmware[2] == '7'));
    PipelineRun run(recording.setup, 0.0);
    run.feed(recording.wire, [] { return std::size_t{50}; });
    CHECK(run.times.size() == recording.truth.rows.size());
    CHECK(run.events.empty());
  }
}

TEST_SUITE_BEGIN("live");

TEST_CASE("smartpower3: no total adds the outputs to the input") {
  // Beyond the 65.5 W that its milliwatts can hold.
  const SimulatedMeter meter("smartpower3", {"--load", "constant:95", "--noise", "0"});
  const Arguments source{"--device", "smartpower3", meter.port()};
  const Arguments renamed{"--calibration", meter.dir().write("names.csv", "line,name\n0,supply\n1,5V\n2,pi\n")};
  const Table rows = Table::parse(run(program({"stream", "--sum", "--count", "3"}) + source + renamed).out);
  CHECK(rows.header == "time,supply_W,supply._5V_W,supply.pi_W,sum_W");
  CHECK(rows.rows.at(0).at(4) == 95);
  CHECK(Table::parse(run(program({"stream", "--sum", "--every", "100ms", "--count", "3"}) + source).out)
            .rows.at(1)
            .at(4) == 95);
  CHECK(
      Table::parse(run(program({"stream", "--sum", "--lines", "1-2", "--count", "1"}) + source).out).rows.at(0).at(3) ==
      85.5);

  const Outcome outcome =
      run(program({"run", "--json", "-", "-o", meter.log()}) + source + Arguments{"--", "sleep", "1"});
  CHECK(JsonObject::parse(outcome.out).number("mean_watts") == near(95));
  std::filesystem::remove(meter.events());
  CHECK(report_of({meter.log()}).number("mean_watts") == near(95));
}

TEST_CASE("smartpower3: its clock times the rows at every interval and across a restart" *
          doctest::test_suite("plain")) {
  for (const char* const interval : {"5ms", "100ms", "1s"}) {
    INFO(std::string(interval));
    SimulatedMeter meter("smartpower3",
                         {"--interval", interval, "--baud", "460800", "--noise", "50", "--fault", "jitter=3ms@0s",
                          "--fault", "stall=1.5s@8s", "--fault", "reboot@15s", "--fault", "mute=1.2s@15s"});
    run(meter.stream_to_log({"--baud", "460800", "--duration", "30s"}));
    const Match match = Match::of(Table::load(meter.log()), meter.truth(), 0.025);
    CHECK(match.wrong_row_times.size() == 0);
    CHECK(load_events(meter.events(), "summary").at(0).number("frames_lost") ==
          near(static_cast<double>(match.frames_skipped()), 0.03));
    CHECK(meter.final_state() == "printing");
  }
}

TEST_SUITE_END();

}  // namespace powermeter::test
