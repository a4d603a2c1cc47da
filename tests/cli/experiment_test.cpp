// `run`, with several runs or commands.

#include <cmath>
#include <csignal>

#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {

TEST_SUITE_BEGIN("live");

TEST_CASE("experiment: commands take turns on one open port after their warm-ups") {
  const SimulatedMeter meter("ardupower", {"--load", "constant:50"});
  const Outcome outcome = run(meter.run({"--lines",    "0-1",
                                         "--runs",     "3",
                                         "--warmup",   "1",
                                         "--cooldown", "50ms",
                                         "--idle",     "0.3s",
                                         "--param",    "n=1,2",
                                         "--prepare",  "printf p{n}",
                                         "-o",         meter.log(),
                                         "--csv",      meter.dir() / "runs.csv",
                                         "-c",         "printf $n; sleep 0.{n}"}));
  REQUIRE(outcome.status == 0);
  CHECK(outcome.out == "p11p22p11p22p11p22p11p22");
  check_contains(outcome.err, "more energy than");
  CHECK(load_events(meter.events(), "start").size() == 1);
  check_contains(slurp(meter.dir() / "runs.csv"), "\nprintf $n; sleep 0.2,2,3,0,,");

  const JsonObject json = meter.results();
  CHECK(json.list("commands", "parameters/n") == Arguments{"1", "2"});
  REQUIRE(json.list("runs", "joules").size() == 3);
  double sum = 0;
  for (const std::string& joules : json.list("runs", "joules")) sum += std::stod(joules);
  CHECK(json.number("joules") == near(sum / 3));
  CHECK(json.number("statistics/joules/interval/1") ==
        near(sum / 3 + 4.302653 * json.number("statistics/joules/deviation") / std::sqrt(3), 1e-6));
  CHECK(json.number("commands/1/ratios/joules/ratio") ==
        near(json.number("commands/1/joules") / json.number("joules")));
  CHECK(json.number("commands/1/runs/0/from") >= json.number("runs/0/to") + 0.05);

  const JsonObject logged = report_of({meter.log()});
  CHECK(logged.list("sections", "name").size() == 9);
  CHECK(logged.number("sections/8/joules") == near(json.number("commands/1/runs/2/joules"), 1e-4));
}

TEST_CASE("experiment: the log keeps the sections of warm-ups and of each command apart") {
  const SimulatedMeter meter("lmg450");
  const std::string marked = program({})[0] + " mark --begin s";
  REQUIRE(run(meter.run({"--runs", "2", "--warmup", "1", "-o", meter.log(), "-c", marked, "--name", "a", "-c", marked,
                         "--name", "b"}))
              .status == 0);
  const JsonObject logged = report_of({meter.log()});
  CHECK(logged.list("sections", "name") ==
        Arguments{"warm-up", "warm-up: s", "a: run 1", "a: s", "b: run 1", "b: s", "a: run 2", "b: run 2"});
  CHECK(logged.number("sections/3/seconds") == near(2 * meter.results().number("sections/0/seconds"), 1e-6));
}

TEST_CASE("experiment: a hole does not pass for a saving") {
  const SimulatedMeter meter("lmg450");
  const Outcome outcome = run(meter.run({"-c", "sleep 0.2", "-c", meter.injection("mute=1.3s") + "; sleep 1"}));
  check_contains(outcome.err, "are not compared, as its coverage is short");
  CHECK_FALSE(meter.results().has("commands/1/ratios/joules/ratio"));
  CHECK(meter.results().has("commands/1/ratios/seconds/ratio"));
}

TEST_CASE("experiment: --max-time adds rounds and --min-runs overrules it") {
  const SimulatedMeter meter("lmg450");
  REQUIRE(run(meter.run({"--min-runs", "3", "--max-time", "1ms", "--", "true"})).status == 0);
  CHECK(meter.results().list("runs", "joules").size() == 3);
  REQUIRE(run(meter.run({"--min-runs", "1", "--max-time", "2s", "--", "true"})).status == 0);
  CHECK(meter.results().list("runs", "joules").size() > 1);
}

TEST_CASE("experiment: a failure ends it and is left out unless it is to be ignored") {
  const SimulatedMeter meter("lmg450");
  const std::string fails_third =
      "cd " + meter.dir().path() + "; echo >>count; [ $(wc -l <count) != 3 ] || { rm count; exit 5; }";
  const Outcome outcome = run(meter.run({"--runs", "4", "-c", fails_third}));
  CHECK(outcome.status == 5);
  check_contains(outcome.err, "after 2 finished runs");
  CHECK(meter.results().list("runs", "exit_status") == Arguments{"0", "0"});

  CHECK(run(meter.run({"--runs", "4", "--ignore-failure", "-c", fails_third})).status == 0);
  CHECK(meter.results().list("runs", "exit_status") == Arguments{"0", "0", "5", "0"});
}

TEST_CASE("experiment: a parameter's value stays text") {
  const SimulatedMeter meter("lmg450");
  CHECK(run(meter.run({"--param", "x=a b,$(id)", "--", "printf", "[%s]", "{x}"})).out == "[a b][$(id)]");
  CHECK(run(meter.run({"--param", "x=a b,$(id)", "-c", R"(printf '[%s]' "${x}")"})).out == "[a b][$(id)]");
  const Outcome refused = run(meter.run({"--param", "x=$(id)", "-c", "echo {x}"}));
  CHECK(refused.status == 125);
  check_contains(refused.err, R"(write "$x" in place of {x})");
}

TEST_CASE("experiment: every run gets the whole standard input") {
  const SimulatedMeter meter("lmg450");
  const Arguments command = meter.run({"--runs", "3", "--warmup", "1", "--", "wc", "-c"});
  const UniqueFd file = open_input(meter.dir().write("in", "12345"));
  CHECK(run(command, {.in = file.get()}).out == "5\n5\n5\n5\n");
  CHECK(run(Arguments{"sh", "-c", R"(head -c 300000 /dev/zero | "$@")", "sh"} + command).out ==
        "300000\n300000\n300000\n300000\n");
  // As in a loop that reads its lines while the command does not.
  CHECK(run(Arguments{"sh", "-c", R"(echo kept | { "$@"; cat; })", "sh"} + meter.run({"--runs", "2", "--", "true"}))
            .out == "kept\n");
}

TEST_CASE("experiment: what a command leaves running is not billed to the next") {
  const SimulatedMeter meter("lmg450", {"--load", "constant:50"});
  const std::string leaves_work =
      meter.injection("load constant:500") + "; (sleep 2; " + meter.injection("load constant:50") + ") &";
  const Outcome outcome =
      run(meter.run({"--lines", "0", "--runs", "2", "--strict", "-c", leaves_work, "-c", "sleep 1"}));
  CHECK(outcome.status == 3);
  const JsonObject json = meter.results();
  CHECK(json.number("commands/1/mean_watts") == near(50, 0.01));
  CHECK(json.list("runs/0/doubts") == Arguments{"left_running"});
  CHECK_FALSE(json.has("commands/1/ratios/joules/ratio"));
  check_contains(outcome.err, "are not compared");

  // A server that --prepare starts is meant to be there.
  CHECK(run(meter.run({"--runs", "2", "--strict", "--prepare", "sleep 3 &", "--", "sleep", "1"})).status == 0);
}

TEST_CASE("experiment: a result on standard output is not mixed with the command's") {
  const Outcome outcome = run(program({"run", "--device", "lmg450", "sim", "--json", "-", "--", "echo", "hello"}));
  CHECK(JsonObject::parse(outcome.out).text("command") == "echo hello");
  CHECK(outcome.err.starts_with("hello\n"));
}

TEST_CASE("experiment: a command that does not use a parameter runs once a round") {
  const SimulatedMeter meter("lmg450");
  CHECK(run(meter.run({"--runs", "2", "--param", "n=1..3", "-c", "printf x", "-c", "printf {n}"})).out == "x123x123");
  CHECK(run(meter.run({"--param", "OMP_NUM_THREADS=1..2,8", "--", "printenv", "OMP_NUM_THREADS"})).out == "1\n2\n8\n");
  check_contains(run(meter.run({"--param", "n=1..99999999999", "-c", "echo {n}"})).err, "limit");
}

TEST_SUITE_END();

TEST_CASE("experiment: a run during which `run` was stopped is marked") {
  const SimulatedMeter meter("lmg450");
  Child child(meter.run({"--strict", "-c", "echo begun; sleep 0.6"}));
  wait_until("the command", [&] { return !child.out().empty(); });
  child.signal(SIGSTOP);
  sleep_seconds(1.2);
  CHECK(child.stop(SIGCONT).status == 3);
  CHECK(meter.results().list("doubts") == Arguments{"run_was_stopped"});
}

TEST_CASE("experiment: Ctrl-C keeps the runs that finished" * doctest::test_suite("threads")) {
  const SimulatedMeter meter("lmg450");
  const std::string third_hangs =
      "cd " + meter.dir().path() + "; echo >>count; [ $(wc -l <count) != 3 ] || { echo third; exec sleep 60; }";
  Child child(meter.run({"--runs", "9", "-c", third_hangs}));
  wait_until("the third run", [&] { return !child.out().empty(); });
  const Outcome outcome = child.stop(SIGINT);
  CHECK(outcome.status == 128 + SIGINT);
  check_contains(outcome.err, "interrupted, after 2 finished runs");
  CHECK(meter.results().list("runs", "joules").size() == 2);
}

}  // namespace powermeter::test
