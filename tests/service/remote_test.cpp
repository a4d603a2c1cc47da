// Commands that read a daemon.

#include <csignal>

#include <fmt/core.h>

#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::test {

TEST_CASE("remote: a daemon's clock that is 2 s off does not move the window" * doctest::test_suite("live")) {
  SimulatedMeter meter("ardupower", {"--load", "constant:10"});
  meter.dir().write("skew", "2");
  const std::string job = fmt::format("{}; sleep 1; {}; sleep 0.2", meter.injection("load constant:100"),
                                      meter.injection("load constant:10"));
  RunningDaemon daemon(meter, {"--lines", "0-7"},
                       {.environment = {"LD_PRELOAD=" POWERMETER_SHIM, "SHIM_DIR=" + meter.dir().path()}});
  const std::string results = meter.dir() / "results.json";
  REQUIRE(run(program({"run", daemon.url(), "--strict", "--json", results, "--", "sh", "-c", job})).status == 0);
  const JsonObject remote = meter.results();
  CHECK(std::fabs(remote.number("daemons/0/clock_offset_seconds") - 2) <=
        remote.number("daemons/0/round_trip_seconds") / 2 + 1e-4);

  daemon.process().stop(SIGTERM);
  REQUIRE(run(meter.run({"--lines", "0-7", "--", "sh", "-c", job})).status == 0);
  const JsonObject local = meter.results();
  // The job's length varies, so each is held against the truth of its own window.
  Table truth = meter.truth();
  for (std::vector<double>& row : truth.rows) row.resize(9);
  CHECK(local.number("joules") == near(joules_between(truth, local.number("from"), local.number("to")), 0.001));
  CHECK(remote.number("joules") ==
        near(joules_between(truth, remote.number("from") - 2, remote.number("to") - 2), 0.001));
  CHECK(remote.number("joules") > 800);
}

TEST_SUITE_BEGIN("threads");

TEST_CASE("remote: run fills in what a broken connection has missed") {
  const SimulatedMeter meter("ardupower");
  const RunningDaemon daemon(meter, {"--store", meter.dir() / "store"});
  Relay relay(daemon.port());
  Child measure(program({"run", loopback_url(relay.port()) + "/m", "--strict", "--json", meter.dir() / "results.json",
                         "--", "sh", "-c", "echo started; sleep 1; echo ended"}));
  wait_until("the command", [&] { return !measure.out().empty(); });
  relay.cut();
  // Until the job's rows have left the daemon's memory.
  daemon.wait_for_rows(6.5);
  relay.restore();
  const Outcome outcome = measure.wait();
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  check_contains(outcome.err, "reconnected");
  const JsonObject results = meter.results();
  CHECK(results.number("coverage") == 1);
  const JsonObject energy = daemon.get("energy?" + window(results.number("from"), results.number("to"))).json();
  CHECK(results.number("joules") == near(energy.number("joules"), 1e-5));
}

TEST_CASE("remote: a stream tells of the rows that a restart has cost") {
  SimulatedMeter meter("lmg450");
  const ReservedPort port;
  const Arguments options{"--http", port.address(), "--store", meter.dir() / "store"};
  std::optional<RunningDaemon> daemon(std::in_place, meter, options);
  Child stream(program({"stream", daemon->url(), "--strict", "-o", meter.log()}));
  meter.wait_for_more_rows(5);
  daemon->process().stop(SIGKILL);
  sleep_seconds(0.5);
  daemon.emplace(meter, options);
  meter.wait_for_more_rows(10);
  CHECK(stream.stop(SIGTERM).status == 3);
  const Table log = Table::load(meter.log());
  const std::vector<JsonObject> gaps = load_events(meter.events(), "gap");
  REQUIRE(gaps.size() == 1);
  const auto before =
      std::find_if(log.rows.begin(), log.rows.end(), [&](const auto& row) { return row[0] == gaps[0].number("time"); });
  REQUIRE(before != log.rows.end());
  CHECK(before[1][0] - before[0][0] == near(gaps[0].number("seconds"), 1e-5));

  Child other(program({"stream", daemon->url()}));
  wait_until("rows", [&] { return other.out().size() > 100; });
  daemon.emplace(meter, options + Arguments{"--lines", "0"});
  const Outcome outcome = other.wait();
  CHECK(outcome.status == 1);
  check_contains(outcome.err, "now has other lines");
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("live");

TEST_CASE("remote: every kind of meter gives the rows of its own port") {
  for (const char* const device : {"ardupower", "ardupower2", "lmg95", "powersensor3"}) {
    CAPTURE(std::string(device));
    SimulatedMeter meter(device, device[0] == 'p' ? Arguments{"--speed", "0.1"} : Arguments{});
    const RunningDaemon daemon(meter);
    const Outcome outcome = run(program({"stream", daemon.url(), "--lines", "0", "--count", "10"}));
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    const Match match = Match::of(Table::parse(outcome.out), meter.truth());
    CHECK(match.frame_of_row.size() == 10);
  }
}

TEST_CASE("remote: report and plot and mark work on a daemon's past") {
  const SimulatedMeter meter("lmg450", {"--load", "constant:25", "--noise", "0"});
  const RunningDaemon daemon(meter, {"--lines", "0-1"});
  CHECK(run(program({"mark", "--daemon", daemon.url(), "--begin", "so \"l\" ve"})).status == 0);
  sleep_seconds(1.5);
  const double late = daemon.now();
  CHECK(run(program({"mark", "--daemon", daemon.url(), "--end"})).status == 0);
  daemon.wait_for_rows(0.5);
  CHECK(report_of({daemon.url(), "--from", fmt::format("{:.6f}", late - 0.2)}).number("sections/0/seconds") >= 0.2);
  const JsonObject whole = report_of({daemon.url()});
  CHECK(whole.list("sections", "name") == Arguments{"so \"l\" ve"});
  CHECK(whole.number("sections/0/joules") == near(50 * whole.number("sections/0/seconds"), 1e-6));
  const JsonObject last = report_of({daemon.url(), "--from", "-0.33s", "--lines", "1"});
  CHECK(last.number("joules") == near(25 * last.number("seconds"), 1e-6));
  CHECK(last.number("seconds") >= 0.33);
  check_contains(run(program({"plot", daemon.url(), "-o", "-"})).out, "so &quot;l&quot; ve");
}

TEST_CASE("remote: what a daemon cannot give is refused with the reason") {
  const SimulatedMeter meter("ardupower");
  const RunningDaemon daemon(meter, {"--lines", "0-3", "--pmlib", "0"});
  const ReservedPort closed;
  struct Case {
    Arguments arguments;
    int status;
    std::string message;
  };
  for (const Case& bad : std::vector<Case>{
           {{daemon.url("/other")}, 2, "no meter 'other', only m"},
           {{daemon.url("")}, 2, "names no meter"},
           {{daemon.url(), "--lines", "7"}, 2, "0-3"},
           {{daemon.url(), "--device", "lmg450"}, 2, "ardupower"},
           {{daemon.url(), "--capture", meter.dir() / "capture"}, 2, "--capture"},
           {{loopback_url(closed.number()) + "/m"}, 1, "is `powermeter serve` running"},
           {{loopback_url(daemon.pmlib_port()) + "/m"}, 1, "is that an HTTP port?"},
       }) {
    const Outcome outcome = run(program({"stream", "--count", "1"}) + bad.arguments);
    CHECK_MESSAGE(outcome.status == bad.status, outcome.err);
    check_contains(outcome.err, bad.message);
  }
}

TEST_SUITE_END();

}  // namespace powermeter::test
