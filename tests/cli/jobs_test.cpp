// --jobs, in `check`, `report` and `plot`.

#include "analysis/check/jobs.hpp"

#include <fmt/core.h>

#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"

namespace powermeter::test {
namespace {

/// node01 has 300 W. node02 has as much for 10 minutes, and then 100 W. node03 rises by a watt a second from 100 W on.
std::string write_rack(const TempDir& dir) {
  return dir.write("rack.csv",
                   "time,node01_W,node02.cpu_W,node02.gpu_W,node03_W\n" + log_rows(0, 1200, 0.5, [](double now) {
                     return fmt::format("300,{},{}", now <= 600 ? "100,200" : "60,40", std::min(100 + now, 300.0));
                   }));
}

constexpr std::string_view sacct_output = R"(JobID|JobName|User|Start|End|NodeList|State
7|ramp|ana|2026-03-01T12:00:00|2026-03-01T12:01:40|node03|COMPLETED
8|=cmd <b>|bo|2026-03-01T12:05:00|2026-03-01T12:20:00|node[01-02]|COMPLETED
8.batch|batch||2026-03-01T12:05:00|2026-03-01T12:20:00|node01|COMPLETED
9_1|guest|cy|2026-03-01T12:04:00|2026-03-01T12:06:00|node01,node09|FAILED
10|late|cy|2026-03-01T12:19:00|Unknown|node03|RUNNING
11|waits|cy|Unknown|Unknown|None assigned|PENDING
12|elsewhere|cy|2026-03-01T12:00:00|2026-03-01T12:10:00|gpu[1-4]|COMPLETED
13|yesterday|cy|2026-02-28T12:00:00|2026-02-28T12:10:00|node01|COMPLETED
)";

Arguments job_options(const TempDir& dir) {
  return {"--jobs", dir.write("sacct.txt", sacct_output), "--zone", "UTC", "--idle-watts", "100", "--peak-watts",
          "300"};
}

}  // namespace

TEST_CASE("jobs: each gets its own nodes and is ranked by waste") {
  const TempDir dir;
  const Arguments options = Arguments{write_rack(dir), "--json", "-"} + job_options(dir);
  for (const char* const command : {"check", "report"}) {
    const Outcome outcome = run(program({command}) + options);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    const JsonObject json = JsonObject::parse(outcome.out);
    CHECK(json.list("jobs", "id") == Arguments{"8", "9_1", "10", "7"});
    CHECK(json.list("jobs", "joules") == Arguments{"420000.0", "36000.0", "18000.0", "15025.0"});
    CHECK(json.list("jobs", "shared") == Arguments{"true", "true", "false", "false"});
    CHECK(json.list("jobs", "measured_nodes") == Arguments{"2", "1", "1", "1"});
    CHECK(json.list("jobs/0/shared_with") == Arguments{"9_1"});
    CHECK(json.list("jobs/0/findings", "rule") == Arguments{"low load", "idle node", "imbalance"});
    CHECK(json.number("jobs/0/waste_joules") == near(60000));
    CHECK(json.text("findings/1/line") == "node02");
    CHECK(json.text("jobs/2/running") == "true");
    CHECK(json.number("jobs/3/mean_watts") == near(150.25));
    CHECK(
        json.list("jobs/3/percentiles") ==
        report_of({dir / "rack.csv", "--lines", "node03", "--to", "2026-03-01T12:01:40Z"}).list("lines/0/percentiles"));
    for (const char* const warning :
         {"1 job left out, being outside", "1 job left out, having no measured node", "2 jobs sharing a node"})
      check_contains(outcome.err, warning);
  }
  const std::string csv = run(program({"check", dir / "rack.csv", "--csv", "-"}) + job_options(dir)).out;
  check_contains(csv, "\n8,'=cmd <b>,bo,");
  check_contains(run(program({"check", dir / "rack.csv"}) + job_options(dir)).out,
                 "low load, idle node, imbalance (shares a node with 9_1)");
}

TEST_CASE("jobs: the manual's table is what its steps give") {
  const TempDir dir;
  REQUIRE(run({"env", "--chdir", dir.path(), POWERMETER_SOURCE_DIR "/docs/examples/make-rack.sh"}).status == 0);
  const Outcome outcome = run(program({"check", dir / "rack.csv", "--jobs", dir / "jobs.txt", "--zone", "UTC",
                                       "--idle-watts", "90", "--peak-watts", "350"}));
  check_contains(slurp(POWERMETER_SOURCE_DIR "/docs/check.md"), "--peak-watts 350\n" + outcome.out + "```");
}

TEST_CASE("jobs: findings are marked in the plot and the page") {
  const TempDir dir;
  const Arguments options = Arguments{write_rack(dir)} + job_options(dir);
  const std::string plot = run(program({"plot", "-o", "-"}) + options).out;
  for (const char* const lane : {"<title>job 8</title>", "<title>8, idle node: node02</title>"})
    check_contains(plot, lane);
  const std::string page = run(program({"report", "--html", "-"}) + options).out;
  for (const char* const part :
       {"<title>8, idle node: node02</title>", "<h2>Jobs by waste", "idle node: A node was held"})
    check_contains(page, part);
}

TEST_CASE("jobs: a node may be a log or a folder of logs") {
  const TempDir dir;
  const std::string jobs = dir.write("jobs", "JobID|Start|End|NodeList|\n1|1772366410|1772366590|a[1-2]|\n");
  const Outcome outcome = run(program({"check", "--jobs", jobs, "--json", "-", "--rules",
                                       dir.write("r", "[r]\nline = cpu\nabove = 12\nfor = 1min"),
                                       dir.write("a1.csv", "time,cpu_W,fan_W\n" + log_rows(0, 200, 0.1, "10,1")),
                                       dir.write("a2/monday.csv", "time,cpu_W\n" + log_rows(0, 99, 0.3, "5")),
                                       dir.write("a2/tuesday.csv", "time,cpu_W\n" + log_rows(99, 201, 0.3, "5"))}));
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  const JsonObject json = JsonObject::parse(outcome.out);
  CHECK(json.number("jobs/0/joules") == near(16 * 180));
  CHECK(json.number("jobs/0/coverage") == 1);
  CHECK(json.number("jobs/0/percentiles/5") == near(16));
  CHECK(json.number("findings/0/joules") == near(15 * 180));
}

TEST_CASE("jobs: no job changes the figures of another") {
  const TempDir dir;
  const auto load = [](double now) { return std::to_string(now < 700 ? 200 : 400); };
  const Arguments logs{dir.write("n1.day1.csv", "time,a_W\n" + log_rows(0, 600, 60, load)),
                       dir.write("n1.day2.csv", "time,a_W\n" + log_rows(600, 1200, 60, load)),
                       dir.write("n2.csv", "time,a_W\n" + log_rows(0, 1200, 60, "1")),
                       dir.write("n3.csv", "time,a_W\n" + log_rows(0, 1200, 60, "1"))};
  std::string jobs =
      "JobID|JobName|Start|End|NodeList\n1|\"a|b|1772366400|Unknown|n[1-2]\n1|\"a|b|1772366400|1772367300|n[1-2]\n";
  const auto first_job = [&] {
    const JsonObject json =
        JsonObject::parse(run(program({"check", "--json", "-", "--jobs", dir.write("jobs", jobs)}) + logs).out);
    return json.list("jobs/0/percentiles") +
           Arguments{json.text("jobs/0/name"), json.text("jobs/0/joules"), json.text("jobs/0/coverage")};
  };
  const Arguments alone = first_job();
  CHECK(Arguments(alone.end() - 4, alone.end()) == Arguments{"401.0", "\"a|b", "228900.0", "1.0"});
  for (int job = 2; job < 200; ++job) jobs += fmt::format("{}|c\"|{}|{}|n3\n", job, 1772366400 + job, 1772366401 + job);
  CHECK(first_job() == alone);
}

TEST_CASE("jobs: a file that is unclear is refused") {
  const TempDir dir;
  const std::string log = write_rack(dir);
  const auto check_jobs = [&](const std::string& row, const Arguments& options = {}) {
    return run(program({"check", log, "--jobs", dir.write("jobs", "JobID|Start|End|NodeList\n" + row)}) + options,
               {.environment = {"TZ=CET-1CEST,M3.5.0,M10.5.0/3"}});
  };
  const std::string autumn = "1|2026-03-01T13:00:00|2026-10-25T02:30:00|node01\n";
  for (const auto& [row, message] : std::vector<std::pair<std::string, std::string>>{
           {autumn, "row 2, column 'end': 2026-10-25T02:30:00: that local time occurs twice; add its zone"},
           {"1|03/01/26 13:00|Unknown|node01\n", "column 'start': expected a time"},
           {"1|46082.5|46082.6|node01\n", "column 'start': expected a time"},
           {"1|2026-03-01T13:05:00|2026-03-01T13:00:00|node01\n", "ends before it starts"},
           {"1|2026-03-01T13:00:00|Unknown|node[01-\n", "is no list of nodes"},
           {"1|2026-03-01T13:00:00|Unknown|n[1-9999]x[1-9999]\n", "limit of 100,000 nodes"},
           {"1|2026-03-01T13:00:00|Unknown|n1\n", "no job has a measured node, such as n1"},
           {"1|2026-03-01T12:00:00|2026-03-01T12:10:00|node01\n", "check --zone"},
       }) {
    const Outcome outcome = check_jobs(row);
    CHECK(outcome.status == 2);
    check_contains(outcome.err, message);
  }
  CHECK(check_jobs(autumn, {"--zone", "+01:00"}).status == 0);
  check_contains(check_jobs("1|2026-03-01T07:00:00|2026-03-01T07:00:10|node01\n", {"--zone", "America/New_York"}).out,
                 " 3000.0 ");
  check_contains(check_jobs(autumn, {"--zone", "Berlin"}).err, "--zone: expected UTC");
  check_contains(check_jobs("1|2026-03-01T13:00:00|2026-03-01T13:00:10|node01\n").out, " 3000.0 ");
}

TEST_CASE("jobs: node lists expand as Slurm's do") {
  CHECK(check::expand_node_list("n[08-10,3],r[1-2]c[0-1]-ib,login") ==
        Arguments{"login", "n08", "n09", "n10", "n3", "r1c0-ib", "r1c1-ib", "r2c0-ib", "r2c1-ib"});
}

TEST_CASE("jobs: a spreadsheet may have quoted every cell") {
  const TempDir dir;
  const std::string jobs = dir.write("jobs", R"("JobID"|"Start"|"End"|"NodeList"
"1"|"1772366400"|"1772366410"|"node01")");
  check_contains(run(program({"check", write_rack(dir), "--jobs", jobs})).out, " 3000.0 ");
}

TEST_CASE("jobs: rows that hold nothing count against the limits") {
  const TempDir dir;
  const std::string log = write_rack(dir);
  const auto refusal = [&](const std::string& text) {
    const Outcome outcome = run(program({"check", log, "--jobs", dir.write("jobs", text)}));
    CHECK(outcome.status == 2);
    return outcome.err;
  };
  check_contains(refusal("JobID|Start|End|NodeList\n" + std::string(5'000'000, '\n')), "limit of 5,000,000 rows");
  check_contains(refusal("JobID|Start|End|NodeList" + std::string(200, '|') + std::string(100'000, '\n')),
                 "limit of 20,000,000 cells");
}

}  // namespace powermeter::test
