#include <csignal>

#include "tests/support/checks.hpp"
#include "tests/support/pipeline_run.hpp"
#include "tests/support/simulated_meter.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

void check_session(const std::string& stem) {
  INFO(stem);
  const TempDir dir;
  const Arguments stream = program({"stream", "--device", "ardupower2", "--strict"});
  const std::string both = dir.write("both.bin", slurp(stem + "report.bin") + slurp(stem + "session.bin"));
  const Outcome raw = run(stream + Arguments{both, "--raw"});
  REQUIRE(raw.status == 0);
  check_contains(raw.err,
                 "probes: line 6 (40 A, 12 V), line 11 (40 A, 3.3 V), line 13 (40 A, 5 V), line 14 (40 A, 12 V)");
  Table decoded = Table::parse(raw.out);
  for (std::vector<double>& row : decoded.rows) row = {row.rbegin(), row.rend() - 1};
  CHECK(decoded.rows.size() == 677);
  CHECK(decoded.rows == Table::load(stem + "session.counts.csv").rows);

  CHECK(run(stream + Arguments{stem + "session.bin", "--lines", "6,11,13-14"}).out == raw.out);
  check_contains(run(stream + Arguments{stem + "session.bin", "--lines", "0-2"}).err, "have 4 probes, not 3");
  check_contains(run(stream + Arguments{stem + "session.bin"}).err, "put that in front, or give --lines");
  // Counts of 31, 512, 1023 and 0, by the firmware's own formula.
  check_contains(run(stream + Arguments{both}).out, "\n0.000000,563.672,0.000,-249.512,600.000\n");
}

}  // namespace

TEST_CASE("ardupower2: the reference captures give their probes and counts") {
  for (const std::string& folder : reference_folders()) check_session(folder + "/ardupower2-");
}

TEST_CASE("ardupower2: a row bears the time of its reading and not of its last byte") {
  // At 117,647 baud, a frame of two probes takes 272 microseconds.
  PipelineRun run(setup_of("ardupower2", 2));
  for (int packet = 1; packet <= 1000; ++packet)
    run.apply(Input::Kind::fresh, "\x30\x01\x10\x01\x30\x01\x10\x01", packet * 2 * 272e-6);
  CHECK(1500 * 272e-6 - seconds_between({}, run.times.at(1499)) == near(65 * 68e-6, 0.001));
  // The first ones find the board's buffer empty.
  CHECK(272e-6 - seconds_between({}, run.times.at(0)) < 1e-4);
}

TEST_CASE("ardupower2: a phantom probe is left out wherever it is listed") {
  using namespace std::string_literals;
  const TempDir dir;
  const std::string first = "\3\0\3\x16\1\1\x09\1\1\x02"s + "\x3F\x1F\x01\x02\x03\x04";
  const std::string last = "\3\1\1\x09\1\1\x02\0\3\x16"s + "\x21\x02\x03\x04\x1F\x1F";
  for (const std::string& wire : {first, last}) {
    const Outcome outcome =
        run(program({"stream", "--device", "ardupower2", dir.write("wire", wire), "--raw", "--strict"}));
    CHECK(outcome.status == 0);
    CHECK(outcome.out == "time,line2_raw,line9_raw\n0.000000,100,34\n");
    check_contains(outcome.err, "a probe on a line that it does not have");
  }
}

TEST_SUITE_BEGIN("live");

TEST_CASE("ardupower2: a board with a phantom probe gives true rows") {
  SimulatedMeter meter("ardupower2", {"--probes", "2:20:12,9:40:5,phantom", "--noise", "40"});
  REQUIRE(run(meter.stream_to_log({"--duration", "0.5s", "--strict"})).status == 0);
  const Table log = Table::load(meter.log());
  CHECK(log.header == "time,line2_W,line9_W");
  CHECK(Match::of(log, meter.truth()).wrong_row_times.empty());
}

TEST_CASE("ardupower2: a table names lines or overrides their calibration") {
  const SimulatedMeter meter("ardupower2", {"--probes", "2:20:12,9:40:5", "--load", "constant:37.5", "--noise", "0"});
  const auto rows_with = [&](const std::string& table, const Arguments& options) {
    return run(meter.stream({"--count", "1", "--calibration", meter.dir().write("table.csv", table)}) + options);
  };
  const Outcome named = rows_with("line,name\n2,cpu\n", {"--quantities", "A,W"});
  CHECK(Table::parse(named.out).header == "time,cpu_W,cpu_A");
  CHECK(named.out.ends_with(",37.500,3.125\n"));
  CHECK(rows_with("line,voltage,slope,offset\n2,6,-20.48,-25\n", {"--lines", "2,9"}).out.ends_with(",18.750,37.598\n"));
  check_contains(named.err, "the sensors on 9 are left out");
  check_contains(rows_with("line,voltage,slope,offset\n2,12,68.5,2.81\n", {}).err, "where its sensor has about -20.48");
  const Outcome absent = rows_with("line,name\n3,gpu\n", {});
  CHECK(absent.status == 2);
  check_contains(absent.err, "no sensor on line 3, only on 2,9");
}

TEST_CASE("ardupower2: a mains probe is warned of and a board with no probe is refused") {
  const SimulatedMeter meter("ardupower2", {"--probes", "0:20:230,1:20:12"});
  REQUIRE(run(meter.run({"-o", meter.log(), "--", "true"})).status == 0);
  check_contains(run(program({"report", meter.log()})).err, "line 0 has a 230 V probe");
  check_contains(meter.results().text("warnings/0"), "line 0 has a 230 V probe");
  const std::string capture = meter.dir() / "run.capture";
  CHECK_FALSE(contains(run(meter.stream({"--lines", "1", "--count", "1", "--capture", capture})).err, "warning"));
  check_contains(run(program({"stream", capture, "--lines", "0"})).err, "230 V probe");

  const SimulatedMeter bare("ardupower2", {"--probes", "none"});
  const Outcome empty = run(bare.stream());
  CHECK(empty.status == 1);
  check_contains(empty.err, "it has found no probe");
}

TEST_CASE("ardupower2: a board that returns with other probes gives no row") {
  const TempDir dir;
  const auto board_with = [&](const char* probes) {
    return Child(program({"sim", "--device", "ardupower2", "--link", dir / "meter", "--probes", probes}));
  };
  Child reader(program({"stream", "--device", "ardupower2", dir / "meter", "--wait"}));
  wait_until("the wait", [&] { return contains(reader.err(), "waiting for"); });
  Child first = board_with("0:20:12");
  wait_until("rows", [&] { return reader.out().size() > 100; });
  first.stop(SIGTERM);
  const Child second = board_with("0:40:12");
  wait_until("the refusal", [&] { return contains(reader.err(), "has other probes now"); });
  CHECK_FALSE(contains(reader.stop(SIGTERM).err, "reconnected"));
}

TEST_SUITE_END();

}  // namespace powermeter::test
