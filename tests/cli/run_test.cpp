// `run`, with one command once.

#include <csignal>
#include <filesystem>

#include <fmt/core.h>

#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

void check_ten_seconds_above_idle(const std::string& device) {
  const SimulatedMeter meter(device, {"--load", "constant:50"});
  const Outcome outcome = run(meter.run(
      {"--lines", "0", "--idle", "3s", "--prepare", meter.injection("load constant:80"), "--", "sleep", "10"}));
  REQUIRE(outcome.status == 0);
  const JsonObject json = meter.results();
  const double seconds = json.number("seconds");
  CHECK(seconds >= 10);
  CHECK(json.number("joules") == near(80 * seconds, 0.001));
  CHECK(json.number("idle_watts") == near(50, 0.001));
  CHECK(json.number("net_joules") == near(30 * seconds, 0.001));
  CHECK(json.number("coverage") == 1);
}

}  // namespace

TEST_CASE("run: 80 W for 10 s over 50 W idle is 300 J net on an Ardupower" * doctest::test_suite("plain")) {
  check_ten_seconds_above_idle("ardupower");
}

TEST_CASE("run: 80 W for 10 s over 50 W idle is 300 J net on an LMG" * doctest::test_suite("plain")) {
  check_ten_seconds_above_idle("lmg450");
}

TEST_SUITE_BEGIN("live");

TEST_CASE("run: a burst in the LMG's last cycle counts") {
  SimulatedMeter meter("lmg450", {"--load", "constant:0", "--noise", "0"});
  // The cycle is long, so the burst's row comes well after the command has gone.
  const std::string burst =
      meter.injection("load constant:1000") + "; sleep 0.2; " + meter.injection("load constant:0");
  REQUIRE(run(meter.run({"--cycle", "1.5s", "--", "sh", "-c", burst})).status == 0);
  const JsonObject json = meter.results();
  CHECK(json.number("joules") > 10);
  CHECK(json.number("joules") == near(joules_between(meter.truth(), json.number("from"), json.number("to")), 0.001));
  CHECK(json.number("coverage") == 1);
}

TEST_CASE("run: nothing of --prepare is billed") {
  const SimulatedMeter meter("lmg450", {"--load", "constant:50"});
  const std::string prepare =
      meter.injection("load constant:900") + "; sleep 0.1; " + meter.injection("load constant:50") + "; sleep 0.1";
  REQUIRE(run(meter.run({"--cycle", "0.8s", "--lines", "0", "--prepare", prepare, "--", "sleep", "0.1"})).status == 0);
  CHECK(meter.results().number("peak_watts") == near(50, 0.002));
}

TEST_CASE("run: a meter that never returns is a loss in the results and in the log") {
  const SimulatedMeter meter("lmg450");
  const Outcome outcome =
      run(meter.run({"-o", meter.log(), "--strict", "-c", meter.injection("unplug=60s") + "; sleep 0.5"}));
  CHECK(outcome.status == 3);
  CHECK(meter.results().number("frames_lost") > 0);
  CHECK(report_of({meter.log()}).number("frames_lost") > 0);
  CHECK(run(program({"report", meter.log(), "--strict"})).status == 3);
}

TEST_CASE("run: a command shorter than a cycle gives a figure and a warning") {
  const SimulatedMeter meter("lmg450", {"--load", "constant:50"});
  const Outcome outcome = run(meter.run({"--lines", "0", "--", "sleep", "0.02"}));
  CHECK(outcome.status == 0);
  check_contains(outcome.err, "too few samples");
  CHECK(meter.results().number("joules") == near(50 * meter.results().number("seconds"), 0.002));
  CHECK(run(meter.run({"--strict", "--", "sleep", "0.02"})).status == 3);
}

TEST_CASE("run: clipping and holes are warned of and fail --strict") {
  const SimulatedMeter clipping("ardupower", {"--load", "constant:100"});
  const Outcome clipped = run(clipping.run({"--lines", "0,15", "--strict", "--", "sleep", "0.3"}));
  CHECK(clipped.status == 3);
  check_contains(clipped.err, "clipped samples on line15:");

  const SimulatedMeter meter("lmg450", {"--load", "constant:50"});
  const Outcome holed =
      run(meter.run({"--lines", "0", "--strict", "--", "sh", "-c", meter.injection("mute=1.5s") + "; sleep 2.5"}));
  CHECK(holed.status == 3);
  check_contains(holed.err, "coverage of only");
  const JsonObject json = meter.results();
  CHECK(json.number("coverage") < 0.6);
  CHECK(json.number("joules") == near(50 * json.number("seconds") * json.number("coverage"), 0.001));
}

TEST_CASE("run: the command keeps its streams and signals and status") {
  const SimulatedMeter meter("lmg450");
  const Arguments probe{"sh", "-c", "cat; echo err >&2; ls /proc/self/fd; grep '^Sig[BI]' /proc/self/status; exit 7"};
  const auto run_with_input = [&](const Arguments& command) {
    const UniqueFd in = open_input(meter.dir().write("in", "input\n"));
    return run(command, {.in = in.get()});
  };
  const Outcome measured = run_with_input(meter.run({"-o", meter.log(), "--"}) + probe);
  CHECK(measured.status == 7);
  CHECK(measured.out == run_with_input(probe).out);
  CHECK(measured.err.starts_with("err\n"));
  check_contains(measured.err, "the run ended with status 7");
  CHECK(meter.results().number("exit_status") == 7);
  CHECK(run(meter.run({"--", "sh", "-c", "kill -KILL $$"})).status == 128 + SIGKILL);
}

TEST_CASE("run: its own failures are 125 to 127 and the command is not started") {
  const SimulatedMeter meter("lmg450");
  const Arguments touch{"--", "touch", meter.dir() / "started"};
  const auto check_fails = [&](const Arguments& command, int status, std::string_view message) {
    const Outcome outcome = run(command);
    CHECK(outcome.status == status);
    check_contains(outcome.err, message);
  };
  const SimulatedMeter uncalibrated("ardupower");
  check_fails(meter.run({"--", "no-such-program"}), 127, "cannot run 'no-such-program'");
  check_fails(meter.run({"--", meter.calibration()}), 126, "Permission denied");
  check_fails(meter.run({}), 125, "a command after --");
  check_fails(meter.run({"--runs", "0"}) + touch, 125, "--runs");
  check_fails(meter.run({"--csv", "/no/such/folder/x.csv"}) + touch, 125, "/no/such/folder");
  check_fails(meter.run({"-o", meter.dir().write("old.csv", "time")}) + touch, 125, "--force");
  check_fails(meter.run({"--prepare", "false"}) + touch, 125, "--prepare failed");
  check_fails(program({"run", "--device", "ardupower", uncalibrated.port()}) + touch, 125, "has no calibration");
  check_fails(program({"run", "--device", "lmg450", meter.dir() / "no-port"}) + touch, 125, "no-port");
  CHECK_FALSE(std::filesystem::exists(meter.dir() / "started"));
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("threads");

TEST_CASE("run: a signal reaches the command and the figures are still given in real time") {
  SimulatedMeter meter("lmg450");
  Child child(meter.run({"--", "sh", "-c", "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"}));
  wait_until("the command", [&] { return !child.out().empty(); });
  CHECK(child.stop(SIGTERM).status == 9);
  CHECK(meter.results().number("joules") > 0);
  CHECK(meter.final_state() == "stopped, ASCII, local");
}

TEST_CASE("run: Ctrl-C at a terminal ends the loop around it") {
  const SimulatedMeter meter("lmg450");
  const Outcome outcome = run(Arguments{POWERMETER_PYTHON, "-c", R"(
import os, pty, sys
child, terminal = pty.fork()
if child == 0:
    os.execvp("bash", ["bash", "-c", 'for n in 1 2; do "$@"; done', "bash"] + sys.argv[1:])
while b"ready" not in os.read(terminal, 99):
    pass
os.write(terminal, b"\3")
try:
    while text := os.read(terminal, 999):
        sys.stdout.buffer.write(text)
except OSError:
    pass)"} + meter.run({"--name", "nap", "-c", "echo ready; exec sleep 5"}));
  check_contains(outcome.out, "the run ended with status 130");
  CHECK_FALSE(contains(outcome.out, "ready"));
}

TEST_CASE("run: the logs of two meters give the same figures again") {
  const SimulatedMeter wall("lmg450", {"--load", "constant:200"});
  const SimulatedMeter rails("ardupower", {"--load", "square:20,60,0.3s"});
  const TempDir dir;
  const std::string config =
      dir.write("meters.conf", fmt::format("[wall]\ndevice=lmg450\nport={}\nlines=0\n"
                                           "[rails]\ndevice=ardupower\nport={}\nlines=0-1\ncalibration={}\n",
                                           wall.port(), rails.port(), rails.calibration()));
  const Outcome outcome = run(program({"run", "--config", config, "--meter", "wall", "--meter", "rails", "--apart",
                                       "-o", dir / "run.csv", "--json", "-", "--", "sleep", "0.7"}));
  REQUIRE(outcome.status == 0);
  check_contains(outcome.err, "rails subtotal");

  const JsonObject live = JsonObject::parse(outcome.out);
  CHECK(live.list("lines", "name") == Arguments{"wall.line0", "rails.line0", "rails.line1"});
  CHECK(live.number("meters/0/joules") == near(200 * live.number("seconds"), 0.001));

  const JsonObject logged = report_of({dir / "run.wall.csv", dir / "run.rails.csv", "--apart"});
  CHECK(logged.list("lines", "name") == live.list("lines", "name"));
  CHECK(logged.list("sections", "name") == Arguments{"run 1"});
  CHECK(logged.number("sections/0/joules") == near(live.number("joules"), 1e-5));
}

TEST_SUITE_END();

}  // namespace powermeter::test
