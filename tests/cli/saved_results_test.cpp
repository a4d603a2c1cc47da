// Results of `run` as files: they are kept, continued and read again.

#include <csignal>
#include <filesystem>
#include <set>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

std::size_t runs_in(const std::string& path) {
  return JsonObject::parse(slurp(path)).list("runs", "joules").size();
}

std::string released_result(std::string_view name) {
  return fmt::format("{}/tests/samples/{}-1.json", POWERMETER_SOURCE_DIR, name);
}

/// Everything in `before` that is a number stands in `after` too, but for an interval's end below 0.
void check_same_figures(const JsonObject& before, const JsonObject& after, std::string_view except = "none") {
  for (const auto& entry : before.values) {
    const std::string& path = entry.first;
    const std::optional<double> number = parse_number(entry.second);
    if (!number || contains(path, except) || (*number < 0 && contains(path, "interval"))) continue;
    CAPTURE(path);
    REQUIRE(after.has(path));
    CHECK(after.number(path) == near(*number, 1e-6).scale(1e-3));
  }
}

}  // namespace

TEST_SUITE_BEGIN("live");

TEST_CASE("results: those that are replaced are kept") {
  const SimulatedMeter meter("lmg450");
  const std::string json = meter.dir() / "results.json";
  const Arguments table{"--csv", meter.dir() / "r.csv"};
  REQUIRE(run(meter.run(table + Arguments{"--runs", "12", "--", "true"})).status == 0);
  const std::string first = slurp(json);
  const Outcome again = run(meter.run(table + Arguments{"--runs", "2", "--", "sleep", "0.1"}));
  CHECK(again.status == 0);
  check_contains(again.err, "is kept as " + json + ".1");
  CHECK(slurp(json + ".1") == first);
  check_contains(slurp(meter.dir() / "r.csv.1"), "\ntrue,12,");
  CHECK(runs_in(json) == 2);

  // A report can be made again, so only the measurement under it is kept.
  for (int time = 0; time < 2; ++time)
    CHECK(run(program({"report", POWERMETER_SOURCE_DIR "/tests/samples/marked-1.csv", "--json", json})).status == 0);
  CHECK(runs_in(json + ".2") == 2);
  CHECK_FALSE(std::filesystem::exists(json + ".3"));
}

TEST_CASE("results: two runs at once with one file both last") {
  const TempDir dir;
  const auto sweep_of = [&](const char* runs) {
    return program(
        {"run", "--device", "lmg450", "sim", "--json", dir / "r.json", "--runs", runs, "--", "sleep", "0.3"});
  };
  Child longer(sweep_of("9"));
  wait_until("a first run", [&] { return !slurp(dir / "r.json").empty(); });
  check_contains(
      run(program({"run", "--device", "lmg450", "sim", "--json", dir / "r.json", "--append", "--", "sleep", "0.3"}))
          .err,
      "is being written by another");
  check_contains(run(sweep_of("2")).err, "go to " + dir / "r.json.1");
  CHECK(longer.wait().status == 0);
  CHECK(runs_in(dir / "r.json") == 9);
  CHECK(runs_in(dir / "r.json.1") == 2);
}

TEST_CASE("results: a write that fails leaves the earlier file whole") {
  const SimulatedMeter meter("lmg450");
  const TempDir dir;
  const Arguments command = meter.command("run") + Arguments{"--json", dir / "r.json", "--runs", "6", "--", "true"};
  REQUIRE(run(command).status == 0);
  const std::string before = slurp(dir / "r.json");
  Pipe messages;
  Child limited(Arguments{"prlimit", "--fsize=300"} + command, {.err = messages.write_end.get()});
  CHECK(limited.wait().status == 125);
  messages.write_end.reset();
  const std::string said = read_to_end(messages.read_end.get());
  check_contains(said, "File too large");
  check_contains(said, "Energy");
  CHECK(slurp(dir / "r.json") == before);
  CHECK(list_directory(dir.path()).size() == 1);
}

TEST_CASE("results: SIGKILL at twenty moments and --resume give every run once" * doctest::test_suite("plain")) {
  const SimulatedMeter meter("lmg450");
  const TempDir temporary;
  const ChildOptions options{.environment = {"TMPDIR=" + temporary.path()}};
  const Arguments command =
      meter.run({"--resume", "--runs", "20", "--param", "n=1..3", "-o", meter.log(), "-c", "sleep 0.{n}"});
  const auto saved_runs = [&] {
    std::set<std::string> runs;
    if (slurp(meter.dir() / "results.json").empty()) return runs;
    const JsonObject json = meter.results();
    for (const auto& [path, value] : json.values) {
      if (contains(path, "runs/") && path.ends_with("/from")) runs.insert(value);
    }
    return runs;
  };
  sim::Random random(18);
  std::set<std::string> before;
  for (int kill = 0; kill < 20; ++kill) {
    Child child(command, options);
    sleep_seconds(random.between(0.02, 1.6));
    CHECK(child.stop(SIGKILL).status == 128 + SIGKILL);
    const std::set<std::string> after = saved_runs();
    CHECK(std::includes(after.begin(), after.end(), before.begin(), before.end()));
    before = after;
  }
  CHECK(before.size() > 2);
  const Outcome outcome = run(command, options);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  CHECK(saved_runs().size() == 60);
  const JsonObject json = meter.results();
  const JsonObject logged = report_of({meter.log()});
  for (int at = 0; at < 3; ++at) {
    const std::string path = fmt::format("commands/{}/", at);
    CHECK(json.list(path + "runs", "joules").size() == 20);
    CHECK(logged.list(path + "runs", "from") == json.list(path + "runs", "from"));
  }
  CHECK(list_directory(temporary.path()).empty());

  const std::set<std::string> finished = saved_runs();
  CHECK(run(command, options).status == 0);
  CHECK(saved_runs() == finished);
}

TEST_CASE("results: --append adds runs that were measured alike and refuses others") {
  const SimulatedMeter meter("ardupower");
  const std::string json = meter.dir() / "results.json";
  const Arguments more{"--append", "--runs", "2", "--lines", "0-1", "--", "sleep", "0.2"};
  REQUIRE(run(meter.run(more)).status == 0);
  const Arguments first = meter.results().list("runs", "joules");
  REQUIRE(run(meter.run(more)).status == 0);
  Arguments all = meter.results().list("runs", "joules");
  CHECK(all.size() == 4);
  all.resize(2);
  CHECK(all == first);
  check_contains(run(program({"report", json})).out, "Further runs were made in the same way on");

  const std::string before = slurp(json);
  const auto check_refused = [&](const Arguments& command, std::string_view why) {
    const Outcome outcome = run(command);
    CHECK(outcome.status == 125);
    check_contains(outcome.err, why);
    CHECK(slurp(json) == before);
  };
  check_refused(meter.run({"--append", "--lines", "0-1", "--", "sleep", "0.3"}), "its command 'sleep 0.2' differs");
  check_refused(meter.run(Arguments{"--idle", "1s"} + more), "it has no baseline");
  check_refused(program({"run", "--device", "lmg450", "sim", "--json", json}) + more, "another kind of meter");
  std::string table = slurp(meter.calibration());
  table.insert(table.find('.', table.find("\n0,")) + 1, "1");
  meter.dir().write("calibration.csv", table);
  check_refused(meter.run(more), "another calibration");
}

TEST_CASE("results: report gives the same figures from the result and from the log") {
  const SimulatedMeter meter("ardupower", {"--load", "square:20,30,0.13s"});
  const std::string marked = program({})[0] + " mark --begin s; sleep 0.{n}";
  const Outcome measured = run(meter.run({"--runs", "4", "--warmup", "1", "--idle", "1s", "--lines", "0-1", "--param",
                                          "n=3..4", "-o", meter.log(), "-c", marked}));
  REQUIRE(measured.status == 0);
  const JsonObject saved = meter.results();
  check_same_figures(saved, report_of({meter.dir() / "results.json"}));
  const Outcome shown = run(program({"report", meter.dir() / "results.json"}));
  const std::size_t table = measured.err.find("Compared with the first");
  check_contains(shown.out, measured.err.substr(table, measured.err.find("\n\n", table) - table));

  const JsonObject logged = report_of({meter.log()});
  for (const std::string path :
       {"commands/0/joules", "commands/0/net_joules", "commands/0/idle_watts", "statistics/net_joules/interval/0",
        "commands/1/joules", "commands/1/ratios/joules/ratio", "commands/1/ratios/joules/interval/1"})
    CHECK(logged.number(path) == near(saved.number(path), 2e-3));
  check_contains(run(program({"report", meter.log()})).out, "Compared with the first");
}

TEST_CASE("results: the method says how they were measured and holds no environment") {
  const SimulatedMeter meter("lmg450");
  const TempDir root;
  root.write("proc/cpuinfo", "processor\t: 0\nmodel name\t: Made-up 9000\n");
  root.write("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "performance\n");
  root.write("sys/devices/system/cpu/intel_pstate/no_turbo", "1\n");
  const Outcome outcome = run(meter.run({"--runs", "2", "--warmup", "1", "--cycle", "0.1s", "--", "true"}),
                              {.environment = {"SECRET=hunter2", "POWERMETER_SYSTEM_ROOT=" + root.path()}});
  check_contains(outcome.err, "(simulated)");
  const JsonObject json = meter.results();
  CHECK(json.text("method/simulated") == "true");
  CHECK(json.text("method/meters/0/device") == "lmg450");
  CHECK(json.number("method/meters/0/rate_hz") == 10);
  CHECK(json.number("method/warmups") == 1);
  CHECK_FALSE(contains(slurp(meter.dir() / "results.json"), "hunter2"));
  const std::string shown = run(program({"report", meter.dir() / "results.json"})).out;
  for (const std::string& part :
       Arguments{"These figures are simulated", "Made-up 9000", "governor performance and turbo off",
                 "(LMG450 00000001)", json.text("method/kernel"), json.text("method/host")})
    check_contains(shown, part);
}

TEST_SUITE_END();

TEST_CASE("results: those of release 0.1 open whole") {
  for (const char* const name : {"run", "experiment", "report"}) {
    CAPTURE(name);
    // Its ratios could claim more than the runs supported.
    check_same_figures(JsonObject::parse(slurp(released_result(name))), report_of({released_result(name)}), "ratios");
  }
  const Outcome compared =
      run(program({"compare", released_result("experiment"), released_result("experiment"), "--json", "-"}));
  CHECK(JsonObject::parse(compared.out).list("commands", "ratio") == Arguments{"1.0", "1.0"});
  check_contains(run(program({"report", released_result("run"), released_result("run")})).out,
                 "Compared with the first");
}

TEST_CASE("results: what is none or is too new is refused and nothing is changed") {
  const TempDir dir;
  const std::string good = slurp(released_result("experiment"));
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[1, 2]", "is no result of"},
      {R"({"name": "x"})", "JSON of another kind"},
      {good.substr(0, 900), "is no result of"},
      {R"({"format_version": 2,)" + good.substr(1), "the newer format 2"}};
  const std::string output = dir.write("out.tex", "% Made by powermeter. Earlier.");
  for (const auto& bad : cases) {
    const std::string path = dir.write("bad.json", bad.first);
    for (const Arguments& command : {Arguments{"report", path, "--latex", output},
                                     {"compare", path, released_result("run"), "--latex", output},
                                     {"run", "--device", "lmg450", "sim", "--json", path, "--append", "--", "true"}}) {
      const Outcome outcome = run(program(command));
      CHECK(outcome.status == (command[0] == "run" ? 125 : 2));
      check_contains(outcome.err, bad.second);
      CHECK(slurp(path) == bad.first);
    }
  }
  CHECK(slurp(output) == "% Made by powermeter. Earlier.");
  CHECK(list_directory(dir.path()).size() == 2);
}

}  // namespace powermeter::test
