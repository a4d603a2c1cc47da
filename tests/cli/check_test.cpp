// `check`: rules, and their files.

#include <cmath>
#include <filesystem>

#include <fmt/core.h>

#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/made_jobs.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::test {
namespace {

/// cpu has 100 W, but 20 W from 100 to 200 s and from 300 to 310 s. gpu has 200 W, but 10 W from 150 to 250 s.
std::string write_dips(const TempDir& dir, const std::string& name = "dips.csv") {
  return dir.write(name, "time,cpu_W,gpu_W\n" + log_rows(0, 400, 0.5, [](double now) {
                           const bool is_low = (now > 100 && now <= 200) || (now > 300 && now <= 310);
                           return fmt::format("{},{}", is_low ? 20 : 100, now > 150 && now <= 250 ? 10 : 200);
                         }));
}

JsonObject check_of(const TempDir& dir, const std::string& rules, const Arguments& arguments) {
  const Outcome outcome = run(program({"check", "--json", "-", "--rules", dir.write("my.rules", rules)}) + arguments);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return JsonObject::parse(outcome.out);
}

/// Such as "idle cpu 100-200 2000J".
Arguments briefly(const JsonObject& json) {
  Arguments findings;
  for (const std::string& rule : json.list("findings", "rule")) {
    const std::string at = fmt::format("findings/{}/", findings.size());
    findings.push_back(fmt::format("{} {} {:g}-{:g} {:g}J", rule, json.text(at + "line"),
                                   json.number(at + "from") - log_epoch, json.number(at + "to") - log_epoch,
                                   json.number(at + "joules")));
  }
  return findings;
}

}  // namespace

TEST_CASE("check: each kind of rule finds its stretches") {
  const TempDir dir;
  const std::string log = write_dips(dir);
  for (const auto& [rule, findings] : std::vector<std::pair<std::string, Arguments>>{
           {"line = cpu\nbelow = 50\nfor = 30s", {"r cpu 100-200 2000J"}},
           {"line = cpu\nbelow = 50\nfor = 10s", {"r cpu 100-200 2000J", "r cpu 300-310 200J"}},
           {"line = cpu\nbelow = 20", {}},
           {"line = sum\nabove = 0.25 kW\nfor = 1min", {"r sum 0-100 30000J", "r sum 310-400 27000J"}},
           {"line = each line\nbelow = 50 W\nfor = 1min", {"r cpu 100-200 2000J", "r gpu 150-250 1000J"}},
           {"ratio = gpu / cpu\nbelow = 0,2\nfor = 5s", {"r gpu / cpu 200-250 5500J"}},
           {"imbalance = lines\nabove = 80%\nfor = 20s", {"r lines 100-150 1000J", "r lines 200-250 500J"}},
           {"imbalance = cpu,gpu\nabove = 150 W\nfor = 20s", {"r cpu,gpu 100-150 1000J"}},
           {"line = cpu\npercentile = 25\nbelow = 50", {"r cpu 0-400 31200J"}},
           {"line = cpu\npercentile = 30\nbelow = 50", {}},
           {"line = cpu\nbelow = 50\nfor = 5s\ntimes = 2\nwithin = 2min", {"r cpu 100-310 2200J"}},
           {"line = cpu\nbelow = 50\nfor = 5s\ntimes = 2\nwithin = 1min", {}},
           {"line = cpu\nbelow = 95\nfor = 100s\nstep = 100s", {"r cpu 100-200 2000J", "r cpu 300-400 9200J"}},
       }) {
    const std::string rules = "[r]\n" + rule;
    CAPTURE(rules);
    CHECK(briefly(check_of(dir, rules, {log})) == findings);
  }
}

TEST_CASE("check: a child is tried only where its parent fired and waste counts once") {
  const TempDir dir;
  const JsonObject json = check_of(dir,
                                   "[both]\nparent = low\nline = gpu\nbelow = 50\nfor = 5s\n"
                                   "[low]\nline = cpu\nbelow = 40\nfor = 25s\nadvice = Look, \"now\"\n"
                                   "[very low]\nparent = LOW\nbelow = 30\nfor = 5s\n",
                                   {write_dips(dir)});
  CHECK(briefly(json) == Arguments{"low cpu 100-200 2000J", "both gpu 150-200 500J", "very low cpu 100-200 2000J"});
  CHECK(json.number("findings/0/severity") == near(1 - 0.5 * 0.25));
  CHECK(json.text("findings/0/advice") == "Look, \"now\"");
  CHECK(json.text("findings/1/parent") == "low");
  // Half of the 2,000 J of cpu, and four fifths of the 500 J of gpu.
  CHECK(json.number("logs/0/waste_joules") == near(1400));

  const Arguments command = program({"check", dir / "dips.csv", "--rules", dir / "my.rules", "--fail-at"});
  CHECK(run(command + Arguments{"0.99"}).status == 0);
  const Outcome failed = run(command + Arguments{"0.875"});
  CHECK(failed.status == 3);
  check_contains(failed.out, "\n    very low ");
  check_contains(failed.out, "low: Look");
}

TEST_CASE("check: a hole is never a finding") {
  const TempDir dir;
  const std::string log =
      dir.write("holes.csv", "time,a_W,b_W\n" + log_rows(0, 50, 0.1, "10,100") + log_rows(500, 550, 0.1, "10,100") +
                                 log_rows(550, 700, 0.1, "100,") + log_rows(700, 800, 0.1, "100,100"));
  const JsonObject json =
      check_of(dir,
               "[long]\nline = each line\nbelow = 50\nfor = 1min\n[sum]\nbelow = 105\n"
               "[twice]\nline = a\nbelow = 50\ntimes = 2\nwithin = 1h\n[short]\nline = a\nbelow = 50\nfor = 30s\n"
               "[usual]\nline = b\npercentile = 50\nabove = 0\n",
               {log});
  CHECK(briefly(json) == Arguments{"short a 0-50 500J", "usual b 0-50 5000J", "short a 500-550 500J",
                                   "usual b 500-550 5000J", "usual b 700-800 10000J"});
  CHECK(json.number("logs/0/joules") == near(report_of({log}).number("joules")));
  CHECK(json.number("logs/0/coverage") == near(0.25));
  check_contains(json.text("warnings/0"), "its holes are not checked");
}

TEST_CASE("check: it and fold bill as report does where rows are uneven or change their rate") {
  const TempDir dir;
  sim::Random random(6);
  std::string uneven;
  for (int row = 1, millis = 0; row <= 3000; ++row) {
    millis += row % 50 == 0 ? 4000 : row % 3 == 0 ? 2000 : row % 7 == 0 ? 600 : 1000;
    uneven += fmt::format("{:.6f},100,{}\n", log_epoch + millis / 1000.0,
                          row % 40 < 1 + row / 300 ? "" : std::to_string(random.below(90)));
  }
  std::string changing = log_rows(0, 17000, 1, "100,5");
  for (int burst = 0; burst < 300; ++burst) changing += log_rows(17000 + 3 * burst, 17001 + 3 * burst, 0.01, "100,5");
  for (const std::string& rows : {uneven, changing}) {
    const std::string log = dir.write("log.csv", "time,a_W,b_W\n" + rows);
    const double joules = report_of({log}).number("joules");
    CHECK(check_of(dir, "[r]\nbelow = 0", {log}).number("logs/0/joules") == near(joules, 1e-6));
    REQUIRE(run(program({"fold", log, "--force", "-o", dir / "folded.csv"})).status == 0);
    CHECK(report_of({dir / "folded.csv"}).number("joules") == near(joules, 1e-6));
  }
}

TEST_CASE("check: a node is its own lines and what is not tested is told") {
  const TempDir dir;
  const std::string log = dir.write("log.csv", "time,n1.cpu_W,n1.gpu_W,n2.cpu_W,n2.gpu_W,n3_W,n3.gpu_W\n" +
                                                   log_rows(0, 300, 15, "10,5,90,8,200,150"));
  const JsonObject json = check_of(dir,
                                   "[low]\nline = each node\nbelow = 50\n[gpu]\nparent = low\nline = gpu\nbelow = 10\n"
                                   "[any]\nline = each gpu\nbelow = 10\n[high]\nline = each node\nabove = "
                                   "200\n[lone]\nimbalance = n1.cpu\nabove = 0.1",
                                   {log, "--nodes", "n[1-4]"});
  CHECK(briefly(json) ==
        Arguments{"low n1 0-300 4500J", "gpu gpu 0-300 1500J", "any n1.gpu 0-300 1500J", "any n2.gpu 0-300 2400J"});
  check_contains(json.text("warnings/0"), "lacks 1 of --nodes, such as n4");
  check_contains(json.text("warnings/1"), "[lone] was never tested");
}

TEST_CASE("check: bad rules are told with their file and line") {
  const TempDir dir;
  const std::string log = write_dips(dir);
  for (const auto& [rules, message] : std::vector<std::pair<std::string, std::string>>{
           {"[a]\nbelwo = 5", "line 2: there is no key 'belwo'; did you mean 'below'?"},
           {"[a]\nbelow = 5\n\nline = fan", "line 4: there is no line 'fan', only cpu, gpu"},
           {"[a]\nbelow = 0\n[b]\nparent = a\nratio = cpu / fan\nbelow = 1", "line 5: there is no line 'fan'"},
           {"[a]\nbelow = 5\nparent = b\n[b]\nbelow = 5\nparent = a", "line 6: the parents form a cycle: b -> a -> b"},
           {"[a]\nbelow = 5\nparent = a", "line 3: the parents form a cycle"},
           {"[a]\nbelow = 5\nparent = c", "line 3: there is no rule [c]"},
           {"[a]\nbelow = 5\n[A]\nbelow = 5", "line 3: [A] is also in"},
           {"[a]\nline = cpu", "line 1: [a] needs 'below' or 'above'"},
           {"[a]\nbelow = 5\nabove = 2", "line 3: 'above' does not go with 'below'"},
           {"[a]\nbelow = 10%", "line 2: expected watts"},
           {"[a]\nbelow = 1,200", "line 2: '1,200' could be a fraction or thousands"},
           {"[a]\nlag = cpu\nabove = 5", "line 2: expected `each node`"},
           {"[a]\nbelow = 5\nshare = 5%", "line 3: 'share' does not go with"},
           {"[a]\nimbalance = lines\nabove = 30", "line 3: expected a share"},
           {"[a]\nbelow = 5\nfor = long", "line 3: expected a time"},
           {"[a]\nbelow = 5\ntimes = 3", "line 3: 'times' and 'within' go together"},
           {"[a]\nstart = 5 W for 1s\nthen = 9 W for 1s", "line 1: a pattern has"},
           {"below = 5", "line 1: 'below' must come after"},
       }) {
    const Outcome outcome = run(program({"check", log, "--rules", dir.write("my.rules", rules)}));
    CHECK(outcome.status == 2);
    check_contains(outcome.err, "my.rules, " + message);
  }
}

TEST_CASE("check: logs are jobs of their own unless they are taken together") {
  const TempDir dir;
  const std::string even = dir.write("even.csv", "time,cpu_W,gpu_W\n" + log_rows(0, 400, 0.3, "100,200"));
  const Arguments logs{even, write_dips(dir)};
  const JsonObject apart = check_of(dir, "[r]\nbelow = 100\nfor = 30s", logs);
  CHECK(apart.list("logs", "id") == Arguments{logs[1], even});
  CHECK(briefly(apart) == Arguments{"r sum 150-200 1500J"});
  CHECK(briefly(check_of(dir, "[r]\nimbalance = nodes\nabove = 0.8\nfor = 30s",
                         logs + Arguments{"--together", "--apart"})) == Arguments{"r nodes 150-200 1500J"});

  dir.write("my.rules", "[r]\nbelow = 100\nfor = 30s");
  const Outcome outcome = run(
      program({"check", dir.write("torn.csv", "time,a_W\n1,x\n"), "--rules", dir / "my.rules", "--csv", "-"}) + logs);
  CHECK(outcome.status == 2);
  check_contains(outcome.err, "torn.csv is not checked");
  check_contains(outcome.out, "dips.csv,,,1772366400.000000,1772366800.000000,1,1,,92200,1050,230.5,1,30,");
}

TEST_CASE("check: watts that do not fit a node are warned of") {
  const TempDir dir;
  const Outcome outcome = run(program({"check", write_dips(dir), "--idle-watts", "10", "--peak-watts", "200"}));
  check_contains(outcome.err, "if each line is a node, give --nodes lines");
}

TEST_CASE("check: it reads a pipe and a daemon" * doctest::test_suite("live")) {
  const SimulatedMeter meter("lmg450", {"--load", "constant:25", "--noise", "0"});
  const RunningDaemon daemon(meter);
  daemon.wait_for_rows(0.7);
  const JsonObject json = check_of(meter.dir(), "[r]\nabove = 99", {daemon.url()});
  CHECK(json.number("findings/0/joules") ==
        near(100 * (json.number("findings/0/to") - json.number("findings/0/from")), 1e-5));
  const UniqueFd log = open_input(write_dips(meter.dir()));
  check_contains(run(program({"check", "-", "--rules", meter.dir() / "my.rules"}), {.in = log.get()}).out, "  r  ");
}

TEST_CASE("check: the default rules find planted faults and spare clean jobs" * doctest::test_suite("plain")) {
  for (const bool gives_watts : {true, false}) {
    const RuleScore score = RuleScore::of(100001, 120, gives_watts);
    CAPTURE(score.misses);
    CHECK(score.faults == 60);
    CHECK(score.faults_found >= 51);
    CHECK(score.true_findings >= (gives_watts ? 0.9 : 0.8) * score.findings);
  }
}

TEST_CASE("check: missing values are never low power") {
  const TempDir dir;
  // The busy line has no values at first. Later two cells in three are empty before each brief dip.
  const std::string log = dir.write(
      "n1.csv", "time,cpu_W,fan_W\n" + log_rows(0, 1200, 60, ",10") + log_rows(1200, 7200, 60, [](double now) {
                  const double minute = std::fmod(now / 60, 10);
                  return std::string(minute == 7 || minute == 8 ? ",10" : minute == 9 ? "20,10" : "300,10");
                }));
  CHECK(briefly(check_of(dir, "[r]\nbelow = 100\nfor = 2min", {log})).empty());
}

TEST_CASE("check: a real job is clean and faults that are planted in it are found" * doctest::test_suite("plain")) {
  const std::string path = POWERMETER_SOURCE_DIR "/../shared/real/emmy/job-1403244.csv";
  if (!std::filesystem::exists(path)) {
    MESSAGE("SKIPPED: there is no ", path);
    return;
  }
  const TempDir dir;
  const Table real = Table::load(path);
  const auto rules_found = [&](const Arguments& watts, const std::function<double(std::size_t, std::size_t)>& factor) {
    std::string text = slurp(path).substr(0, slurp(path).find('\n'));
    for (std::size_t row = 0; row < real.rows.size(); ++row) {
      text += fmt::format("\n{:.0f}", real.rows[row][0]);
      for (std::size_t node = 1; node < real.rows[row].size(); ++node) {
        const double value = real.rows[row][node] * (row >= 600 && row < 720 ? factor(row, node) : 1);
        text += std::isnan(value) ? "," : fmt::format(",{:.2f}", value);
      }
    }
    const Outcome outcome =
        run(program({"check", dir.write("job.csv", text + "\n"), "--nodes", "lines", "--json", "-"}) + watts);
    return JsonObject::parse(outcome.out).list("findings", "rule");
  };
  for (const Arguments& watts : {Arguments{}, Arguments{"--idle-watts", "50", "--peak-watts", "260"},
                                 Arguments{"--idle-watts", "100", "--peak-watts", "300"}}) {
    CHECK(rules_found(watts, [](std::size_t /*row*/, std::size_t /*node*/) { return 1; }).empty());
    CHECK(rules_found(watts, [](std::size_t /*row*/, std::size_t node) { return node == 6 ? 0.25 : 1; }) ==
          Arguments{"imbalance", "low load", "idle node"});
    CHECK(rules_found(watts, [](std::size_t /*row*/, std::size_t node) { return node < 9 ? 0.7 : 1; }).at(0) ==
          "imbalance");
    CHECK(rules_found(watts, [](std::size_t row, std::size_t /*node*/) { return row % 8 == 0 ? 0.4 : 1; }).at(0) ==
          "stalls");
  }
}

TEST_CASE("check: the rules and patterns of earlier releases are read") {
  const TempDir dir;
  const std::string samples = POWERMETER_SOURCE_DIR "/tests/samples/";
  const Outcome outcome =
      run(program({"check", write_dips(dir), "--rules", samples + "every-key-1.rules", "--pattern",
                   samples + "dip-1.pattern", "--idle-watts", "30", "--peak-watts", "300", "--json", "-"}));
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  CHECK(JsonObject::parse(outcome.out).list("findings", "rule") ==
        Arguments{"mostly busy", "uneven", "dips", "idle", "dip", "gpu waits"});
}

}  // namespace powermeter::test
