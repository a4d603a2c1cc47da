// --jobs, in `check`, `report` and `plot`.

#include <fmt/core.h>

#include "analysis/check/node_list.hpp"
#include "firmware_sim/random.hpp"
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
    CHECK(json.list("jobs", "joules") == Arguments{"411000.0", "27000.0", "18000.0", "15025.0"});
    CHECK(json.list("jobs", "shared") == Arguments{"true", "true", "false", "false"});
    CHECK(json.list("jobs", "measured_nodes") == Arguments{"2", "1", "1", "1"});
    CHECK(json.list("jobs/0/shared_with") == Arguments{"9_1"});
    CHECK(json.list("jobs/0/findings", "rule") == Arguments{"low load", "idle node", "imbalance"});
    CHECK(json.number("jobs/0/waste_joules") == near(60000 * 411.0 / 420));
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
  const Outcome outcome = run(program({"check", dir / "rack.csv", "--jobs", dir / "jobs.txt", "--zone", "UTC"}));
  check_contains(slurp(POWERMETER_SOURCE_DIR "/docs/check.md"), "--zone UTC\n" + outcome.out + "```");
}

TEST_CASE("jobs: findings are marked in the plot and the page") {
  const TempDir dir;
  const Arguments options = Arguments{write_rack(dir)} + job_options(dir);
  const std::string plot = run(program({"plot", "-o", "-"}) + options).out;
  const std::string lane = "<title>job 8 (bo) wastes 58.714 kJ: low load, idle node, imbalance</title>";
  check_contains(plot, lane);
  const std::string page = run(program({"report", "--html", "-"}) + options).out;
  for (const char* const part : {lane.c_str(), "<h2>Jobs by waste", "idle node: A node was held"})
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
           {autumn, "row 2: 2026-10-25T02:30:00: that local time occurs twice"},
           {"1|05/06/26 13:00|Unknown|node01\n", "give --date-order"},
           {"1|soon|Unknown|node01\n", "its start is 'soon'"},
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
  check_contains(check_jobs(autumn, {"--zone", "Berlin"}).err, "expected UTC");
  check_contains(check_jobs("1|2026-03-01T13:00:00|2026-03-01T13:00:10|node01\n").out, " 3000.0 ");
}

TEST_CASE("jobs: sacct's output is read as sites export it") {
  const TempDir dir;
  const std::string log = dir.write("rack.csv", "time,n1_W,n2_W\n" + log_rows(0, 1200, 60, "300,300"));
  const std::string times = "2026-03-01T12:05:00|2026-03-01T12:15:00";
  for (const std::string& text : {
           fmt::format("JobID|JobName|User|Start|End|NodeList|WorkDir\n1|a|b|u1|{0}|n1|/x|y\n2|#2|u2|{0}|n2|/z\nmore\n",
                       times),
           fmt::format("JobID|User|Start|End|JobName|NodeList|Constraints\n1|u1|{0}|a|n1|fast|a100\n2|u2|{0}|b|n2|\n",
                       times),
           fmt::format("JobName|JobID|User|Start|End|NodeList|\n#a\n\nb|1|u1|{0}|n1|\n# A note\n#|2|u2|{0}|n2|\n",
                       times),
           fmt::format("Cluster|JobID|User|Start|End|NodeList\neast|1|u1|{0}|n1\nwest|1|u2|{0}|n2\nwest|1.0||{0}|n2\n",
                       times),
           std::string("JobID;User;Start;End;NodeList\r\n1;u1;01.03.2026 12:05;01.03.2026 12:15;n1\r\n"
                       "2;u2;46082,50347222;46082,51041667;n2\r\n"),
           std::string("JobID,User,Start,End,NodeList\n1,u1,3/1/2026 12:05 PM,3/1/2026 12:15 PM,\"n[1,7]\"\n"
                       "2,u2,3/1/26 12:05:00,3/1/26 12:15:00,n[2,8]\n"),
       }) {
    CAPTURE(text);
    const JsonObject json = report_of({log, "--jobs", dir.write("jobs", text), "--zone", "UTC", "--strict"});
    CHECK(json.list("jobs", "joules") == Arguments{"180000.0", "180000.0"});
    CHECK(json.list("jobs", "user") == Arguments{"u1", "u2"});
  }

  const JsonObject json =
      report_of({log, "--zone", "UTC", "--jobs",
                 dir.write("jobs", fmt::format("JobID|Start|End|NodeList\n1|{0}|n1\n2|noon|later|n2\n3|torn\n4|{0}|"
                                               "n2\n5|None|None|None assigned\n6|{0}|x1\n",
                                               times))});
  CHECK(json.list("jobs", "id") == Arguments{"1", "4"});
  CHECK(json.list("jobs_left_out", "id") == Arguments{"2", "", "5", "6"});
  check_contains(json.text("warnings/0"), "row 3: its start is 'noon'");
  check_contains(json.text("warnings/1"), "row 4: '3|torn' does not fit");
}

TEST_CASE("jobs: Elapsed tells which hour is meant when summer time ends") {
  const TempDir dir;
  const Outcome outcome = run(program(
      {"report", dir.write("log.csv", "time,n1_W\n2026-10-25T00:00Z,1\n2026-10-25T01:00Z,1\n2026-10-25T02:00Z,1\n"),
       "--zone", "Europe/Berlin", "--csv", "-", "--jobs",
       dir.write("jobs",
                 "JobID|Start|End|Elapsed|NodeList\n1|2026-10-25T01:30:00|2026-10-25T02:30:00|02:00:00|n1\n")}));
  check_contains(outcome.out, ",1,1,,7200,");
}

TEST_CASE("jobs: the time in which one was suspended is no finding") {
  const TempDir dir;
  const std::string log = dir.write("log.csv", "time,n1_W\n" + log_rows(0, 3600, 10, [](double now) {
                                                 return std::string(now > 300 && now <= 2100 ? "90" : "350");
                                               }));
  const auto check_job = [&](const std::string& columns, const std::string& cells) {
    return JsonObject::parse(
        run(program({"check", log, "--json", "-", "--jobs",
                     dir.write("jobs", fmt::format("JobID|Start|End|NodeList|{}\n7|1772366400|1772368800|n1|{}\n",
                                                   columns, cells))}))
            .out);
  };
  for (const JsonObject& json : {check_job("Suspended", "00:30:00"), check_job("Elapsed", "00:10:00")}) {
    CHECK(json.number("jobs/0/suspended_seconds") == 1800);
    CHECK(json.list("findings").empty());
  }
  CHECK(check_job("Suspended", "00:10:00").number("jobs/0/waste_joules") == near(90 * 1200));
  const JsonObject awake = check_job("Suspended", "00:00:00");
  CHECK(awake.number("jobs/0/waste_joules") == near(90 * 1800));
  CHECK(awake.number("jobs/0/idle_watts") == near(90));
  CHECK(awake.number("jobs/0/peak_watts") == near(350));
}

TEST_CASE("jobs: those that share a node split its energy") {
  const TempDir dir;
  const Arguments options{dir.write("log.csv", "time,n1_W,n2_W\n" + log_rows(0, 3600, 10, "400,600")),
                          "--by",
                          "user",
                          "--price",
                          "0.3",
                          "--co2",
                          "380",
                          "--jobs",
                          dir.write("jobs",
                                    "JobID|User|AllocCPUS|Start|End|NodeList\n1|ana|6|1772366400|1772368200|n[1-2]\n2|"
                                    "bo|1|1772367300|1772369100|n1\n")};
  const JsonObject json = report_of(options);
  CHECK(json.list("jobs", "joules") == Arguments{"1710000.0", "450000.0"});
  CHECK(json.list("groups", "name") == Arguments{"ana", "bo", "(no job)"});
  CHECK(json.list("groups", "kwh") == Arguments{"0.475", "0.125", "0.4"});
  CHECK(json.number("groups/2/cost") == near(0.12));
  CHECK(json.number("groups/2/co2_grams") == near(152));
  check_contains(json.text("warnings/0"), "split by their CPUs");
  CHECK(report_of(options + Arguments{"--share", "equal"}).list("jobs", "joules") ==
        Arguments{"1620000.0", "540000.0"});
  check_contains(run(program({"report", "--csv", "-"}) + options).out, "\nbo,1,450000,0.125,0.0375,47.5\n");
}

TEST_CASE("jobs: random ones get what a plain count gives and add up to the log") {
  const TempDir dir;
  sim::Random random(17);
  const auto watts = [](std::size_t node, double second) {
    return 100.0 * static_cast<double>(node + 1) + std::fmod(second, 7);
  };
  const std::string log =
      dir.write("log.csv", "time,n0_W,n1_W,n2_W\n" + log_rows(0, 600, 1, [&](double now) {
                             return fmt::format("{},{},{}", watts(0, now), watts(1, now), watts(2, now));
                           }));
  struct Made {
    std::size_t first_node, nodes;
    double from, to, cpus, joules = 0;
  };
  std::vector<Made> jobs;
  std::string sacct = "JobID|Account|NCPUS|Start|End|NodeList\n";
  while (jobs.size() < 80) {
    const std::size_t node = random.below(3);
    const double from = std::floor(random.between(0, 300));
    const Made& job =
        jobs.emplace_back(Made{node, 1 + random.below(3 - node), from, from + std::floor(random.between(1, 200)),
                               6 * std::floor(random.between(1, 5))});
    sacct += fmt::format("{}|a{}|{}|{}|{}|n[{}-{}]\n", jobs.size() - 1, jobs.size() % 5, job.cpus, log_epoch + job.from,
                         log_epoch + job.to, node, node + job.nodes - 1);
  }
  for (std::size_t cell = 0; cell < 1800; ++cell) {
    const std::size_t node = cell % 3;
    const double second = std::floor(static_cast<double>(cell) / 3) + 1;
    const auto weight = [&](const Made& job) {
      const bool is_on =
          second > job.from && second <= job.to && node >= job.first_node && node < job.first_node + job.nodes;
      return is_on ? job.cpus / static_cast<double>(job.nodes) : 0;
    };
    double weights = 0;
    for (const Made& job : jobs) weights += weight(job);
    for (Made& job : jobs) job.joules += weights > 0 ? watts(node, second) * weight(job) / weights : 0;
  }
  const JsonObject json = report_of({log, "--jobs", dir.write("jobs", sacct), "--by", "account"});
  const Arguments ids = json.list("jobs", "id");
  REQUIRE(ids.size() == jobs.size());
  for (std::size_t at = 0; at < ids.size(); ++at)
    CHECK(json.number(fmt::format("jobs/{}/joules", at)) == near(jobs[std::stoul(ids[at])].joules));
  double joules = 0;
  for (const std::string& amount : json.list("groups", "joules")) joules += std::stod(amount);
  CHECK(joules == near(json.number("joules")));
}

TEST_CASE("jobs: node lists expand as Slurm's do") {
  CHECK(check::NodeList("n[08-10,3],r[1-2]c[0-1]-ib,Login").names() ==
        Arguments{"n08", "n09", "n10", "n3", "r1c0-ib", "r1c1-ib", "r2c0-ib", "r2c1-ib", "login"});
  CHECK(check::NodeList("n[008-900,3]x[1-20]")
            .find_in({"n008x1", "n8x1", "n3x20", "n03x2", "n900x21", "n100x", "n100x10"}) ==
        std::set<std::string>{"n008x1", "n3x20", "n100x10"});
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
