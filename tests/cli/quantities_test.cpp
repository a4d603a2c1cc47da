#include "drivers/meters/devices.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/model_bench.hpp"
#include "tests/support/pipeline_run.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {

TEST_CASE("quantities: an LMG500 gives them all in several blocks" * doctest::test_suite("live")) {
  const SimulatedMeter meter("lmg500",
                             {"--blocks", "several", "--eos", "crlf", "--load", "constant:184", "--noise", "0"});
  const std::string capture = meter.dir() / "run.capture";
  REQUIRE(run(meter.stream_to_log({"--lines", "2,7", "--quantities", "freq,PF,q,S,A,V,W", "--sum", "--count", "3",
                                   "--capture", capture}))
              .status == 0);
  const std::string log = slurp(meter.log());
  CHECK(log.starts_with("time,line2_W,line2_V,line2_A,line2_VA,line2_var,line2_PF,line2_Hz,line7_W,"));
  CHECK(log.ends_with(",184,230,1,230,138,0.8,50,184,230,1,230,138,0.8,50,368\n"));
  CHECK(load_events(meter.events(), "start").at(0).text("quantities") == "W,V,A,S,Q,PF,Hz");

  for (const std::string& path : {meter.log(), capture}) {
    const JsonObject json = report_of({path});
    CHECK(json.list("lines", "mean_watts") == Arguments{"184.0", "184.0"});
    CHECK(json.list("warnings").empty());
  }
  CHECK(run(program({"stream", capture, "--lines", "7", "--quantities", "A"})).out.ends_with(",1\n"));
  check_contains(run(program({"stream", capture, "--lines", "0"})).err, "holds only lines 2,7");
}

TEST_CASE("quantities: the blocks of two replies do not make a third") {
  const Recording recording = Recording::of(find_device("lmg500"), 6, {{"blocks", "several"}});
  // Eight floats come as blocks of 17 and 15 bytes. Only equal ones could be mistaken for each other.
  std::string halves;
  for (std::size_t reply = 0; reply < 6; ++reply) {
    const std::string bytes = recording.wire.substr(47 * reply, 47);
    const std::string payload = bytes.substr(7, 17) + bytes.substr(31, 15);
    halves += "#500016" + payload.substr(0, 16) + "#500016" + payload.substr(16) + "\n";
  }
  PipelineRun run(recording.setup, 1.0);
  run.feed(halves.erase(2 * 47 + 46, 1 + 23), [] { return 10; });
  REQUIRE(run.times.size() == 4);
  CHECK(run.values[16] == recording.truth.rows[4][1]);
}

TEST_CASE("quantities: what a meter cannot give is refused") {
  const auto check_refused = [](const Arguments& arguments, std::string_view message) {
    const Outcome outcome = run(program({"stream", "--device"}) + arguments);
    CHECK(outcome.status == 2);
    check_contains(outcome.err, message);
  };
  check_refused({"lmg500", "sim", "--baud", "38400", "--quantities", "W,V,A,S,Q,PF,Hz"}, "use --cycle 0.07");
  check_refused({"wattsup", "sim", "--quantities", "W,A"}, "has no 'A', only W,V");
  check_refused({"ardupower", "sim", "--quantities", "V"}, "has no 'V', only W,A");
  check_refused({"ardupower", "/dev/null", "--quantities", "A"}, "has no calibration");
  check_refused({"ardupower", "sim", "--quantities", "A", "--raw"}, "either --raw or --quantities");
  check_refused({"lmg95", "sim", "--quantities", "V", "--sum"}, "--sum needs W");
  check_refused({"lmg450", POWERMETER_SOURCE_DIR "/tests/samples/lmg450-1.capture", "--quantities", "V"},
                "holds only the quantities W");
  check_contains(run(program({"run", "--device", "lmg95", "sim", "--quantities", "V", "--", "true"})).err,
                 "must include W");
}

}  // namespace powermeter::test
