// What befalls a daemon that is left alone: clock steps, reloads, floods and a disk that hangs.

#include <csignal>
#include <filesystem>
#include <list>

#include <fmt/core.h>

#include "analysis/logs/stored_logs.hpp"
#include "drivers/base/time_span.hpp"
#include "tests/service/pmlib_client.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::test {
namespace {

ChildOptions with_shim_in(const TempDir& dir) {
  return {.environment = {"LD_PRELOAD=" POWERMETER_SHIM, "SHIM_DIR=" + dir.path()}};
}

void set_skew(const TempDir& dir, int seconds) {
  std::filesystem::rename(dir.write("skew.new", std::to_string(seconds)), dir / "skew");
}

void reload(RunningDaemon& daemon, const std::string& awaited) {
  const std::size_t known = daemon.process().err().size();
  daemon.process().signal(SIGHUP);
  wait_until(awaited, [&] { return contains(daemon.process().err().substr(known), awaited); });
}

}  // namespace

TEST_CASE("serve: it follows a forward step of the clock in a new log and loses no row" *
          doctest::test_suite("plain")) {
  SimulatedMeter meter("lmg450", {"--load", "constant:25", "--noise", "0"});
  const TempDir& dir = meter.dir();
  RunningDaemon daemon(meter, {"--store", dir / "store", "--keep", "1d", "--keep-means", "0"}, with_shim_in(dir));
  Child job(program({"run", daemon.url(), "--strict", "--json", dir / "run.json", "--", "sh", "-c", "touch $0; sleep 4",
                     dir / "began"}));
  wait_until("the job", [&] { return std::filesystem::exists(dir / "began"); });
  const double before = daemon.wait_for_rows(1);
  constexpr int step = 40 * 86400;
  set_skew(dir, step);
  wait_until("the step", [&] { return daemon.health().number("last_row") > before + step; });
  daemon.wait_for_rows(4);
  CHECK(daemon.metric("clock_step_seconds") == 0);
  check_contains(daemon.get("events").body, R"("type":"clock_followed")");
  const JsonObject energy = daemon.get("energy").json();
  CHECK(energy.number("joules") == near(100 * 0.05 * energy.number("rows"), 0.002));
  CHECK(energy.number("frames_lost") == 0);
  CHECK(energy.text("warning_codes/1") == "clock_step");

  const Outcome ran = job.wait();
  CHECK_MESSAGE(ran.status == 0, ran.err);
  CHECK(JsonObject::parse(slurp(dir / "run.json")).number("joules") == near(400, 0.03));

  // A job after the step gets its own rows, from the files too.
  const Arguments after{"--from", fmt::format("{:.3f}", before + step + 2), "--to",
                        fmt::format("{:.3f}", before + step + 3)};
  CHECK(report_of(after + Arguments{dir / "store/m"}).number("joules") == near(100));
  const double frames = daemon.health().number("frames");
  CHECK(daemon.process().stop(SIGTERM).status == 0);
  const std::vector<StoredLog> logs = list_stored_logs(dir / "store/m");
  REQUIRE(logs.size() == 2);
  CHECK(seconds_between(logs[0].first, logs[1].first) > step);
  CHECK(static_cast<double>(Table::load(logs[0].path).rows.size() + Table::load(logs[1].path).rows.size()) >= frames);
}

TEST_CASE("serve: after a backward step it keeps its clock until times can rise" * doctest::test_suite("plain")) {
  SimulatedMeter meter("lmg450");
  RunningDaemon daemon(meter, {"--store", meter.dir() / "store"}, with_shim_in(meter.dir()));
  set_skew(meter.dir(), -3);
  daemon.wait_for_rows(5);
  CHECK(daemon.metric("clock_step_seconds") == near(-3, 0.001));
  CHECK(daemon.get("energy").json().number("coverage") == near(1, 1e-6));
  meter.inject("unplug=9s");
  wait_until("the clock", [&] { return daemon.metric("clock_step_seconds") == 0; });
  daemon.wait_for_rows(1);
  CHECK(static_cast<double>(daemon.get("samples").table().rows.size()) == near(daemon.health().number("frames"), 0.05));
  CHECK(report_of({meter.dir() / "store/m"}).number("joules") > 0);
}

TEST_CASE("serve: a disk that hangs does not hang the metrics in real time" * doctest::test_suite("plain")) {
  const SimulatedMeter meter("lmg450");
  const RunningDaemon daemon(meter, {"--store", meter.dir() / "store"}, with_shim_in(meter.dir()));
  const std::string counter = R"(energy_joules_total{meter="m",line="line0"})";
  const double joules = daemon.metric(counter);
  meter.dir().write("hang", "");
  for (int scrape = 0; scrape < 2; ++scrape) CHECK(daemon.metric(R"(store_up{meter="m"})") == 0);
  check_contains(daemon.health().text("store/error"), "the disk has not answered");
  std::filesystem::remove(meter.dir() / "hang");
  wait_until("the disk", [&] { return daemon.metric(R"(store_up{meter="m"})") == 1; });
  CHECK(daemon.metric(counter) > joules);
  CHECK(daemon.health().number("gaps") == 0);
}

TEST_CASE("serve: two hundred outlines at once take little memory and cost no row in real time" *
          doctest::test_suite("plain")) {
  SimulatedMeter meter("ardupower", {"--speed", "8"});
  RunningDaemon daemon(meter, {"--store", meter.dir() / "store"});
  daemon.wait_for_rows(3);
  std::list<Socket> clients;
  for (int client = 0; client < 200; ++client)
    clients.emplace_back(daemon.port()).send("GET /api/v1/meters/m/outline?points=10000 HTTP/1.0\r\n\r\n");
  std::atomic<int> whole_answers = 0;
  {
    std::list<std::jthread> readers;
    for (const Socket& client : clients) {
      readers.emplace_back([&] {
        const std::string answer = client.receive();
        whole_answers += answer.ends_with("]}]}\n") || contains(answer, R"("code":"busy")") ? 1 : 0;
      });
    }
  }
  CHECK(whole_answers == 200);
  MESSAGE("peak MiB: ", daemon.process().peak_mebibytes());
  CHECK(daemon.process().peak_mebibytes() < 200);
  CHECK(daemon.health().number("gaps") == 0);
}

TEST_SUITE_BEGIN("live");

TEST_CASE("serve: with no store a flood of markers pushes out no section and no gap" * doctest::test_suite("plain")) {
  SimulatedMeter meter("lmg450", {"--load", "constant:20", "--noise", "0"});
  const RunningDaemon daemon(meter);
  const double from = daemon.wait_for_rows(1.2) - 1.1;
  const auto edge = [](double time, const char* which) {
    return fmt::format(R"({{"label":"solve","edge":"{}","time":{:.6f}}})"
                       "\n",
                       which, time);
  };
  CHECK(daemon.get("markers", {"--data-binary", edge(from, "begin") + edge(from + 1, "end")}).status == 201);
  meter.inject("mute=0.5s");
  daemon.wait_for_rows(3);
  const double lost = daemon.get("energy").json().number("frames_lost");
  CHECK(lost >= 8);
  std::string flood;
  for (int marker = 0; marker < 2500; ++marker) flood += "{\"label\":\"x\"}\n";
  for (int post = 0; post < 4; ++post)
    CHECK(daemon.get("markers", {"--data-binary", "@" + meter.dir().write("flood", flood)}).status == 201);
  CHECK(daemon.get("energy").json().number("frames_lost") == lost);
  CHECK(report_of({daemon.url()}).number("sections/0/joules") == near(80, 1e-5));
}

TEST_CASE("serve: an outage that spans a restart is recorded once") {
  for (const bool is_daemon : {true, false}) {
    SimulatedMeter meter("lmg450");
    const std::string log = meter.dir() / (is_daemon ? "store/m" : "log.csv");
    const Arguments command =
        is_daemon ? meter.command("serve") + Arguments{"--name", "m", "--http", "0", "--store", meter.dir() / "store"}
                  : meter.command("stream") + Arguments{"--append", "--wait", "-o", log};
    Child first(command);
    sleep_seconds(3);
    meter.inject("unplug=6s");
    sleep_seconds(4);
    first.stop(SIGTERM);
    Child second(command);
    sleep_seconds(12);
    second.stop(SIGTERM);
    const JsonObject report = report_of({log});
    CHECK(report.number("frames_lost") * 0.05 ==
          near(report.number("seconds") * (1 - report.number("coverage")), 0.03));
  }
}

TEST_CASE("serve: pmlib's counters count towards the size") {
  const SimulatedMeter meter("ardupower");
  RunningDaemon daemon(meter, {"--pmlib", "0", "--store", meter.dir() / "store", "--keep-size", "1MB"});
  daemon.wait_for_rows(15);
  const double bytes = daemon.health().number("store/bytes");
  CHECK(bytes > 850000);
  PmlibClient counter(daemon, PmlibClient::create);
  REQUIRE(counter.create_counter("m", 0, false) == 0);
  counter.measure(PmlibClient::start, 3);
  CHECK(counter.get_samples().watts.size() > 16 * 1024);
  wait_until("room for its file", [&] { return daemon.health().number("store/bytes") <= 1e6 - 16 * 1024 * 8; });
  counter.measure(PmlibClient::resume, 3);
  CHECK(counter.ask(PmlibClient::get) == -1);
  check_contains(daemon.process().stop(SIGTERM).err, "a fifth of --keep-size");
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("threads");

TEST_CASE("serve: a reload adds and changes and removes meters with no gap in another") {
  SimulatedMeter steady("ardupower");
  const SimulatedMeter other("lmg450", {"--load", "constant:10", "--noise", "0"});
  const auto configure = [&](const std::string& more) {
    return steady.dir().write(
        "meters.conf", fmt::format("[m]\ndevice = ardupower\nport = {}\ncalibration = {}\nlines = 0-7\n", steady.port(),
                                   steady.calibration()) +
                           more);
  };
  const std::string second = "[n]\ndevice = lmg450\nport = " + other.port() + "\n";
  RunningDaemon daemon(program({"serve", "--config", configure("[bad]\ndevice = lmg45\n[worse\nport = x\n"), "--store",
                                steady.dir() / "store"}));
  daemon.wait_for_rows(0.2);
  const auto names = [&] { return fetch(daemon.url("/api/v1/meters")).json().list("meters", "name"); };
  CHECK(names() == Arguments{"m", "bad", "worse"});
  const Outcome status = run(program({"status", daemon.url("")}));
  CHECK(status.status == 3);
  check_contains(status.out, "meters.conf, row 7");
  check_contains(status.out, "days of full rows");

  configure(second + "[demo]\ndevice = lmg95\nport = sim\n");
  reload(daemon, "1 of 3 meters went on undisturbed");
  daemon.wait_for_rows(0.3, "n");
  daemon.wait_for_rows(0, "demo");
  CHECK(daemon.health("n").list("lines", "name").size() == 4);

  configure(second + "lines = 0-1\n");
  reload(daemon, "1 of 2 meters");
  daemon.wait_for_rows(1.2, "n");
  CHECK(names() == Arguments{"m", "n"});
  const Outcome well = run(program({"status", daemon.url("")}));
  CHECK(well.status == 0);
  check_contains(well.out, "streaming  20.0");

  configure(second + "lines = 0-9\n");
  reload(daemon, "goes on with its old settings");
  steady.dir().write("meters.conf", "lines = 1\n");
  reload(daemon, "nothing is reloaded");
  CHECK(daemon.health("n").number("gaps") == 0);

  configure("");
  reload(daemon, "1 of 1 meter");
  CHECK(run(other.command("stream") + Arguments{"--count", "2"}).status == 0);
  configure(second);
  reload(daemon, "1 of 2 meters");
  daemon.wait_for_rows(0.3, "n");
  CHECK(fetch(daemon.url("/api/v1/meters/n/energy")).json().number("rows") > 30);

  const Table log = daemon.get("samples").table();
  CHECK(daemon.process().stop(SIGTERM).status == 0);
  const Match match = Match::of(log, steady.truth());
  CHECK(match.wrong_row_times.empty());
  CHECK(match.frames_skipped() == 0);
}

TEST_SUITE_END();

TEST_CASE("doctor: it asks the daemon that reads a meter" * doctest::test_suite("live")) {
  const SimulatedMeter meter("lmg450");
  const ReservedPort port;
  const ReservedPort dead;
  const std::string config =
      meter.dir().write("meters.conf", fmt::format("[m]\ndevice = lmg450\nport = {}\n[far]\ndevice = lmg450\nport = "
                                                   "tcp://{}\n[remote]\nport = http://{}/x\n[bad]\nprot = x\n",
                                                   meter.port(), dead.address(), dead.address()));
  const RunningDaemon daemon(program({"serve", "--config", config, "--http", std::to_string(port.number())}));
  daemon.wait_for_rows(0.2);
  const Outcome held = run(program({"doctor", "--config", config, "--meter", "m", "--duration", "1s"}));
  CHECK_MESSAGE(held.status == 0, held.out);
  check_contains(held.out, "/m is streaming");
  check_contains(held.out, "none damaged or lost");
  CHECK_FALSE(contains(held.out, "kill"));

  const Outcome all =
      run(program({"doctor", "--config", config}), {.environment = {"POWERMETER_SYSTEM_ROOT=" + meter.dir() / "none"}});
  CHECK(all.status == 1);
  for (const char* const line : {"ok       [m]: ", "PROBLEM  [far]: ", "PROBLEM  [remote]: ", "PROBLEM  [bad]: "})
    check_contains(all.out, line);
}

}  // namespace powermeter::test
