// The daemon's life: its meters, its store and its options.

#include <csignal>
#include <ctime>
#include <filesystem>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::test {

TEST_SUITE_BEGIN("threads");

TEST_CASE("serve: meters that fail do not disturb another") {
  SimulatedMeter sound("ardupower");
  const SimulatedMeter flaky("lmg450");
  const std::string config = sound.dir().write(
      "meters.conf", fmt::format("[m]\ndevice = ardupower\nport = {0}\ncalibration = {1}\nlines = 0-7\n"
                                 "[flaky]\ndevice = lmg450\nport = {2}\n[absent]\ndevice = lmg450\nport = {0}.absent\n"
                                 "[uncalibrated]\ndevice = ardupower\nport = {0}.other\n",
                                 sound.port(), sound.calibration(), flaky.port()));
  RunningDaemon daemon(program({"serve", "--config", config}));
  daemon.wait_for_rows(0, "flaky");
  flaky.inject("unplug=1.5s");
  wait_until("the outage", [&] { return daemon.health("flaky").text("state") == "down"; });
  CHECK(daemon.metric(R"(up{meter="flaky"})") == 0);
  CHECK_FALSE(contains(fetch(daemon.url("/metrics")).body, R"(power_watts{meter="flaky")"));
  daemon.wait_for_rows(0.2, "flaky");

  const JsonObject site = fetch(daemon.url("/api/v1/meters")).json();
  CHECK(site.list("meters", "state") == Arguments{"streaming", "streaming", "down", "down"});
  CHECK(site.number("meters/1/reconnects") == 1);
  check_contains(site.text("meters/3/error"), "has no calibration");
  const JsonObject energy = fetch(daemon.url("/api/v1/meters/flaky/energy")).json();
  CHECK(energy.number("coverage") < 0.9);
  CHECK(energy.number("frames_lost") >= 20);
  CHECK(energy.text("warning_codes/0") == "short_coverage");

  const Table log = daemon.get("samples").table();
  CHECK(daemon.process().stop(SIGTERM).status == 0);
  const Match match = Match::of(log, sound.truth());
  CHECK(match.frame_of_row.size() > 1000);
  CHECK(match.wrong_row_times.empty());
  CHECK(match.frames_skipped() == 0);
  CHECK(sound.final_state() == "stopped");
}

TEST_CASE("serve: rows and markers and counters outlast SIGKILL") {
  const SimulatedMeter meter("lmg450", {"--load", "constant:40", "--noise", "0"});
  const Arguments options{"--lines", "0-1", "--store", meter.dir() / "store"};
  const std::string counter = R"(energy_joules_total{meter="m",line="line0"})";
  std::optional<RunningDaemon> daemon(std::in_place, meter, options);
  CHECK(daemon->get("markers", {"-d", R"({"label": "before"})"}).json().text("stored") == "true");
  const double last = daemon->wait_for_rows(0.6);
  const std::string before = daemon->get(fmt::format("samples?to={:.6f}", last)).body;
  const double joules = daemon->metric(counter);
  CHECK(joules > 24);

  const Outcome second = run(meter.command("serve") + options + Arguments{"--name", "m", "--http", "0"});
  CHECK(second.status == 1);
  check_contains(second.err, "is being written by");

  daemon->process().stop(SIGKILL);
  sleep_seconds(1);
  daemon.emplace(meter, options);
  CHECK(daemon->metric(counter) > joules);
  daemon->wait_for_rows(0.3);
  CHECK(daemon->get(fmt::format("samples?to={:.6f}", last)).body == before);
  const std::string events = daemon->get("events").body;
  check_contains(events, R"("label":"before")");
  check_contains(events, "the daemon was not reading the meter");
  const JsonObject energy = daemon->get("energy").json();
  CHECK(energy.number("coverage") < 0.8);
  CHECK(energy.number("joules") == near(80 * energy.number("seconds") * energy.number("coverage"), 1e-6));
  CHECK(energy.number("frames_lost") >= 19);
}

TEST_CASE("serve: the store keeps within its size") {
  const SimulatedMeter meter("ardupower");
  RunningDaemon daemon(meter, {"--store", meter.dir() / "store", "--keep-size", "100kB"});
  const std::filesystem::path first_log = list_directory(meter.dir() / "store/m").front();
  REQUIRE(first_log.extension() == ".csv");
  wait_until("the first log to go", [&] { return !std::filesystem::exists(first_log); });
  wait_until("the limit", [&] { return daemon.health().number("store/bytes") <= 100000; });
  CHECK(daemon.health().number("store/bytes") > 50000);
  CHECK(daemon.get("energy").json().number("coverage") == near(1, 0.001));
}

TEST_CASE("serve: a folder that is removed is reported and made again") {
  const SimulatedMeter meter("lmg450");
  RunningDaemon daemon(meter, {"--store", meter.dir() / "store"});
  std::filesystem::rename(meter.dir() / "store", meter.dir() / "moved");
  wait_until("a new log", [&] { return contains(daemon.process().err(), "storing again"); });
  check_contains(daemon.process().err(), "was moved while it was being written");
  CHECK(report_of({meter.dir() / "store/m"}).number("joules") > 0);
}

TEST_SUITE_END();

TEST_CASE("serve: a full disk costs only stored rows and says so" * doctest::test_suite("live")) {
  if (run({"unshare", "-rm", "true"}).status != 0) {
    MESSAGE("SKIPPED: there are no mount namespaces");
    return;
  }
  SimulatedMeter meter("ardupower");
  const std::string disk = meter.dir() / "disk";
  RunningDaemon daemon(Arguments{"unshare", "-rm", "sh", "-c",
                                 R"(mkdir "$0" && mount -t tmpfs -o size=8m none "$0" && exec "$@")", disk} +
                       meter.command("serve") + Arguments{"--name", "m", "--store", disk});
  daemon.wait_for_rows(0);
  const std::string filler = fmt::format("/proc/{}/root{}/filler", daemon.process().pid(), disk);
  run({"cp", "/dev/zero", filler});
  wait_until("the failure", [&] { return daemon.metric(R"(store_up{meter="m"})") == 0; });
  check_contains(daemon.health().text("store/error"), "No space left");
  std::filesystem::remove(filler);
  wait_until("the recovery", [&] { return daemon.metric(R"(store_up{meter="m"})") == 1; });

  const Table served = daemon.get("samples").table();
  const double unstored = daemon.health().number("store/rows_dropped");
  CHECK(unstored > 500);
  Arguments logs;
  for (const std::filesystem::path& path : list_directory(std::filesystem::path(filler).parent_path() / "m")) {
    if (path.extension() == ".csv") logs.push_back(path);
  }
  const JsonObject stored = report_of(logs);
  CHECK(stored.number("frames_lost") == near(unstored, 0.01));
  CHECK(stored.number("coverage") < 0.9);
  check_contains(daemon.process().stop(SIGTERM).err, "rows are not being stored");
  const Match match = Match::of(served, meter.truth());
  CHECK(match.wrong_row_times.empty());
  CHECK(match.frames_skipped() == 0);
}

TEST_CASE("serve: a store of format 1 opens whole") {
  const TempDir dir;
  std::filesystem::copy(POWERMETER_SOURCE_DIR "/tests/samples/store-1", dir / "store",
                        std::filesystem::copy_options::recursive);
  // On the day that it was written, so that it is neither too old to keep nor ahead of the clock.
  dir.write("skew", std::to_string(1798209400 - std::time(nullptr)));
  RunningDaemon daemon(
      program({"serve", "--device", "lmg450", dir / "absent", "--name", "m", "--store", dir / "store"}),
      {.environment = {"LD_PRELOAD=" POWERMETER_SHIM, "SHIM_DIR=" + dir.path()}});
  const JsonObject energy = daemon.get("energy").json();
  CHECK(energy.list("lines", "name") == Arguments{"line0", "line1"});
  CHECK(energy.number("rows") == 43);
  CHECK(energy.number("joules") == near(58.98002, 1e-6));
  const JsonObject report = report_of({daemon.url()});
  CHECK(report.number("joules") == near(58.98002, 1e-6));
  CHECK(report.list("sections", "name") == Arguments{"solve"});
  check_contains(energy.text("warnings/0"), "the meter is down");
  check_contains(report.text("warnings/0"), "is down, and its rows end at");
  CHECK(report.number("frames_lost") == energy.number("frames_lost"));
  CHECK_FALSE(contains(daemon.process().stop(SIGTERM).err, "left as it is"));
}

TEST_CASE("serve: a name is never a path" * doctest::test_suite("live")) {
  const TempDir dir;
  const RunningDaemon daemon(
      program({"serve", "--device", "lmg450", "sim", "--name", "../é 1", "--store", dir / "store"}));
  CHECK(daemon.health("..%2F%C3%A9%201").text("name") == "../é 1");
  CHECK(list_directory(dir.path()).size() == 1);
  CHECK(std::filesystem::is_directory(dir / "store/%2E%2E%2F%C3%A9%201"));
  CHECK(run(program({"stream", daemon.url("/../é 1"), "--count", "1"})).status == 0);
}

TEST_CASE("serve: bad options are refused before anything starts") {
  const TempDir dir;
  for (const auto& [options, message] : std::vector<std::pair<Arguments, std::string>>{
           {{"--allow", "10.1.2.3/16"}, "10.1.0.0/16 for its whole network"},
           {{"--allow", "10.1.0.0/33"}, "expected an address or a network"},
           {{"--keep", "1d"}, "--keep needs --store"},
           {{"--store", dir / "store", "--keep", "30"}, "with its unit"},
           {{"--name", ".."}, "will not do"},
           {{"--name", "two\nlines"}, "will not do"},
           {{"--influx", "ftp://127.0.0.1:1/write"}, "http:// or https://"},
           {{"--compress"}, "--compress needs --store"},
           {{"--store", dir / "store", "--backfill", "1d"}, "needs --graphite or --influx"},
           {{"--allow-host", "http://node7/"}, "expected a host's name"},
           {{"--influx", "http://127.0.0.1:1/write?precision=s"}, "nanoseconds"},
           {{"--graphite", "127.0.0.1:1", "--graphite-every", "0.5s"}, "whole seconds"},
           {{"--token-file", dir.write("empty", "\n")}, "must hold only the token"},
       }) {
    const Outcome outcome = run(program({"serve", "--device", "lmg450", "sim", "--http", "0"}) + options);
    CHECK(outcome.status == 2);
    check_contains(outcome.err, message);
  }
  const Outcome uncalibrated = run(program({"serve", "--device", "ardupower", dir / "port", "--http", "0"}));
  CHECK(uncalibrated.status == 2);
  check_contains(uncalibrated.err, "has no calibration");
  CHECK_FALSE(std::filesystem::exists(dir / "store"));
}

}  // namespace powermeter::test
