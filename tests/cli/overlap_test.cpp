// No total counts a watt twice.

#include <cmath>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::test {
namespace {

std::string write_steady(const TempDir& dir, const std::string& name, const std::string& columns,
                         const std::string& cells) {
  return dir.write(name, "time," + columns + "\n" + log_rows(0, 10, 1, cells));
}

std::string total_of(const Arguments& arguments) {
  return report_of(arguments).text("joules");
}

std::string varying_rows(double from, double to) {
  return log_rows(from, to, 0.5,
                  [](double now) { return fmt::format("{},{}", 100 + std::fmod(now, 7), now < 20 ? 5 : 50); });
}

}  // namespace

TEST_CASE("overlap: two meters have a total only if it is declared") {
  const TempDir dir;
  const Arguments logs{write_steady(dir, "wall.csv", "psu_W", "400"),
                       write_steady(dir, "rapl.csv", "cpu_W,ram_W", "100,20")};
  const Outcome outcome = run(program({"report", "--strict"}) + logs);
  CHECK(outcome.status == 3);
  check_contains(outcome.out, "no total");
  check_contains(outcome.err, "--inside rapl=wall");
  CHECK(report_of(logs).list("meters", "joules") == Arguments{"4000.0", "1200.0"});
  CHECK(total_of(logs + Arguments{"--apart"}) == "5200.0");
  CHECK(total_of(logs + Arguments{"--inside", "rapl.cpu=wall"}) == "null");
  CHECK(total_of(logs + Arguments{"--inside", "cpu=wall", "--apart"}) == "4200.0");
  CHECK(total_of(logs + Arguments{"--inside", "rapl=wall", "--lines", "rapl"}) == "1200.0");
  const JsonObject inside = report_of(logs + Arguments{"--inside", "rapl=wall", "--idle", "2s"});
  CHECK(inside.number("joules") == 4000);
  CHECK(inside.number("peak_watts") == 400);
  CHECK(inside.number("idle_watts") == 400);
  CHECK(inside.text("lines/1/inside") == "wall.psu");
  CHECK(total_of(logs + Arguments{"--config",
                                  dir.write("conf", "[rapl]\ndevice = pmd\nport = sim\ninside = wall\n")}) == "4000.0");
  check_contains(run(program({"report", "--inside", "rapl=mains"}) + logs).err, "'mains' is no meter");
  check_contains(run(program({"report", "--inside", "rapl=wall", "--inside", "wall=rapl"}) + logs).err, "circle");
}

TEST_CASE("overlap: a wall line beside others of its node") {
  const TempDir dir;
  const Arguments rack{
      write_steady(dir, "rack.csv", "node1.cpu_W,node1.gpu_W,node1.wall_W,node2.wall_W,node3.cpu_W",
                   "100,200,400,50,7"),
      "--by", "user", "--jobs",
      dir.write("jobs",
                "JobID|User|Start|End|NodeList\n1|a|1772366400|1772366410|node1\n2|b|1772366400|1772366410|node2\n")};
  CHECK(total_of({rack[0]}) == "null");
  CHECK(report_of(rack).list("jobs", "joules") == Arguments{"500.0", "null"});
  for (const char* const inside : {"*=wall", "node1=node1.wall", "node1.cpu,node1.gpu=node1.wall"}) {
    const JsonObject json = report_of(rack + Arguments{"--inside", inside});
    CHECK(json.number("joules") == 4570);
    CHECK(json.number("peak_watts") == 457);
    CHECK(json.list("groups", "joules") == Arguments{"4000.0", "500.0", "70.0"});
  }
  CHECK(report_of(rack + Arguments{"--apart"}).number("jobs/0/joules") == 7000);
  CHECK(total_of({write_steady(dir, "named.csv", "n1_W,n1.gpu_W,cpu_total_W", "300,100,1")}) == "3010.0");
}

TEST_CASE("overlap: different nodes never overlap and a line has one node") {
  const TempDir dir;
  CHECK(total_of({write_steady(dir, "node1.csv", "a_W", "100"), write_steady(dir, "node2.csv", "a_W", "100")}) ==
        "2000.0");
  const JsonObject json = report_of(
      {write_steady(dir, "e1/e1_b.csv", "a_W", "1"), write_steady(dir, "e1/own.csv", "a_W", "10"),
       write_steady(dir, "e7.csv", "a_W", "100"), "--jobs",
       dir.write("jobs", "JobID|Start|End|NodeList\n1|1772366400|1772366410|e1\n2|1772366400|1772366410|e1_b\n")});
  CHECK(json.list("jobs", "joules") == Arguments{"100.0", "10.0"});
  CHECK(json.number("joules") == 1110);
  check_contains(json.text("warnings/0"), "no job ran on " + dir / "e7.csv");
}

TEST_CASE("overlap: the same rows count once in any form") {
  const TempDir dir;
  const std::string header = "time,a_W,b_W\n";
  const std::string log = dir.write("run.csv", header + varying_rows(0, 40));
  const std::string joules = total_of({log});
  REQUIRE(run({"gzip", "--keep", log}).status == 0);
  REQUIRE(run(program({"fold", log, "-o", dir / "folded.csv"})).status == 0);
  const std::string early = dir.write("early.csv", header + varying_rows(0, 25));
  const std::string late = dir.write("late.csv", header + varying_rows(10, 40));
  for (const Arguments& logs : std::vector<Arguments>{
           {log, log},
           {log, log + ".gz", "--apart"},
           {dir / "folded.csv", log},
           {late, early},
           {late, log, early},
           {dir.write("twice.csv", slurp(log) + slurp(log))},
           {dir.write("joined.csv", slurp(early) + slurp(late))},
       }) {
    CAPTURE(logs.front());
    const JsonObject json = report_of(logs + Arguments{"--strict"});
    CHECK(json.text("joules") == joules);
    check_contains(join(json.list("warning_codes"), " "), "counted_once");
  }
  CHECK(total_of({log, dir.write("other.csv", header + varying_rows(0, 39.5) + log_rows(39.5, 40, 0.5, "1,1"))}) ==
        "null");
  CHECK(total_of({write_steady(dir, "x.csv", "a_W", "5"), write_steady(dir, "y.csv", "a_W", "5"), "--apart"}) ==
        "100.0");
}

TEST_CASE("overlap: a column that is the sum of others counts once") {
  const TempDir dir;
  const auto write = [&](double last_sum) {
    return dir.write("log.csv", "time,all_W,a_W,fan_W,b_W,twin_W\n" + log_rows(0, 20000, 1, [&](double now) {
                                  const double a = 100 + std::fmod(now, 10) / 3;
                                  const double b = 50 + std::fmod(now, 4) / 3;
                                  return fmt::format("{:.2f},{:.2f},7,{:.2f},{:.2f}",
                                                     now == 20000 && last_sum > 0 ? last_sum : a + b, a, b, b);
                                }));
  };
  const JsonObject json = report_of({write(0)});
  CHECK(json.number("mean_watts") == near(101.5 + 7 + 2 * 50.5, 1e-4));
  check_contains(json.text("warnings/0"), "'all' is the sum of 'a' + 'b' in every row");
  CHECK(report_of({write(9)}).number("mean_watts") == near(152 + 101.5 + 7 + 2 * 50.5, 1e-4));
  check_contains(run({"sh", "-c", "cat $1 | $0 report -", program({})[0], dir / "log.csv"}).err, "only at first");
  CHECK(total_of({write_steady(dir, "equal.csv", "a_W,b_W,c_W", "100,200,300")}) == "6000.0");
}

TEST_CASE("overlap: run and the daemon count the outermost" * doctest::test_suite("live")) {
  const SimulatedMeter meter("lmg450", {"--load", "constant:20", "--noise", "0"});
  const TempDir& dir = meter.dir();
  const std::string sections =
      "[wall]\ndevice = lmg95\nport = sim\n[rails]\ndevice = lmg450\nport = " + meter.port() + "\n";
  const auto measure = [&](const std::string& more) {
    return JsonObject::parse(run(program({"run", "--config", dir.write("conf", sections + more), "-m", "wall", "-m",
                                          "rails", "--json", "-", "--", "sleep", "1"}))
                                 .out);
  };
  CHECK(measure("").text("joules") == "null");
  const JsonObject inside = measure("inside = wall\n");
  CHECK(inside.number("joules") == inside.number("meters/0/joules"));
  const JsonObject apart = measure("apart = true\n");
  CHECK(apart.number("mean_watts") == near(apart.number("meters/0/mean_watts") + 80, 1e-3));

  const RunningDaemon daemon(program(
      {"serve", "--config", dir.write("conf", "[m]\ndevice = lmg450\nport = " + meter.port() + "\ninside = line2\n")}));
  wait_until("rows", [&] { return daemon.health().text("state") == "streaming"; });
  daemon.wait_for_rows(1);
  CHECK(daemon.get("energy").json().number("mean_watts") == near(20, 1e-3));
}

}  // namespace powermeter::test
