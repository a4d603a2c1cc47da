#include "tests/support/checks.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {

TEST_CASE("bench: it reports the rate and the packets of the meter it is given" * doctest::test_suite("threads")) {
  const SimulatedMeter meter("ardupower", {"--lump", "16ms", "--speed", "0.9"});
  const Outcome outcome =
      run(program({"bench", "--device", "ardupower", meter.port(), "--duration", "2s", "--json", "-"}));
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  const JsonObject report = JsonObject::parse(outcome.out);
  CHECK(report.number("results/0/frames_per_second") == doctest::Approx(441.2).epsilon(0.01));
  CHECK(report.number("results/0/limit_frames_per_second") == 480);
  CHECK(report.number("results/0/frames_lost") == 0);
  CHECK(report.number("results/0/arrival_jitter_seconds/p99") > 0.012);
  CHECK(report.number("results/0/clock_residual_seconds/median") <
        report.number("results/0/arrival_jitter_seconds/median"));
}

TEST_CASE("bench: its costs agree with the kernel's in real time" * doctest::test_suite("plain")) {
  const SimulatedMeter meter("ardupower");
  const Outcome outcome =
      run(program({"bench", "--device", "ardupower", meter.port(), "--duration", "2s", "--json", "-"}));
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  const JsonObject report = JsonObject::parse(outcome.out);
  const double wakeups = report.number("results/0/wakeups_per_second");
  const double cpu_share = report.number("results/0/cpu_share");
  // About 25: the reader and the writer each wake for ten batches, but not for each of the 250 packets.
  CHECK(wakeups > 15);
  CHECK(wakeups < 100);
  // The kernel's totals also hold the start, and a second pass that reads every packet.
  CHECK(1.8 * wakeups < outcome.usage.ru_nvcsw);
  CHECK(1.8 * cpu_share < outcome.cpu_seconds());
  CHECK(cpu_share > outcome.cpu_seconds() / 200);
}

TEST_CASE("bench: a sweep gives a row for each number of lines and a picture" * doctest::test_suite("live")) {
  const TempDir dir;
  const Outcome outcome =
      run(program({"bench", "--device", "ardupower", "sim", "--lines", "4-6", "--sweep", "--duration", "0.8s", "--svg",
                   dir / "sweep.svg", "--json", dir / "sweep.json"}));
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  check_contains(outcome.out, "frames/s");
  check_contains(slurp(dir / "sweep.svg"), "ardupower (simulated)");
  const JsonObject report = JsonObject::parse(slurp(dir / "sweep.json"));
  CHECK(report.number("results/0/frames_per_second") == doctest::Approx(5882).epsilon(0.02));
  CHECK(report.number("results/2/frames_per_second") == doctest::Approx(2353).epsilon(0.02));
  CHECK(!report.has("results/3/lines"));
}

TEST_CASE("bench: only a simulator has a ceiling") {
  const Outcome outcome = run(program({"bench", "--device", "ardupower", "port", "--ceiling"}));
  CHECK(outcome.status == 2);
  check_contains(outcome.err, "needs the port sim");
}

}  // namespace powermeter::test
