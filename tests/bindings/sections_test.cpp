// Programs that use the sections library.

#include <cmath>
#include <csignal>
#include <list>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"
#include "drivers/base/text.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::test {
namespace {

Arguments script(const Arguments& steps) {
  return Arguments{POWERMETER_SECTIONS_SCRIPT} + steps;
}

ChildOptions measured_by(const std::string& url, const Arguments& environment = {}) {
  return {.environment = environment + Arguments{"POWERMETER_DAEMON=" + url}};
}

Arguments steady_load() {
  return {"--load", "constant:25", "--noise", "0"};
}

/// An example of the docs, built as they say, and run on a load that keeps changing.
class Example {
 public:
  explicit Example(const Arguments& compile) {
    const Outcome built = run(Arguments{"env", "--chdir", meter_.dir().path()} + compile +
                              Arguments{"-O1", "-Wall", "-Wextra", "-Werror", "-o", "example", "-I", include_, "-L",
                                        POWERMETER_LIBRARIES, "-lpowermeter_sections"});
    REQUIRE_MESSAGE(built.status == 0, built.err);
  }

  static std::string source(const std::string& name) { return POWERMETER_SOURCE_DIR "/docs/examples/" + name; }

  /// Holds each section against the truth of the times that were marked for it, and against `report`.
  JsonObject run_and_check(const Arguments& launcher, const std::map<std::string, double>& least_seconds) {
    outcome = run(launcher + Arguments{meter_.dir() / "example", meter_.dir() / "results.json"},
                  measured_by(daemon_.url(), {"LD_LIBRARY_PATH=" POWERMETER_LIBRARIES, "OMP_NUM_THREADS=2",
                                              "TMPDIR=" + temporary_.path()}));
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    CHECK(list_directory(temporary_.path()).empty());
    JsonObject results = meter_.results();
    CHECK(results.list("warnings").empty());
    const JsonObject report = report_of({daemon_.url()});
    std::map<std::string, double> truth;
    for (const JsonObject& marker : load_events(meter_.dir().write("events", daemon_.get("events").body), "marker"))
      truth[marker.text("label")] +=
          (marker.text("edge") == "end" ? 1 : -1) * joules_between(meter_.truth(), 0, marker.number("time"));
    REQUIRE(results.list("sections", "name").size() == least_seconds.size());
    CHECK(report.list("sections", "name") == results.list("sections", "name"));
    for (std::size_t index = 0; index < least_seconds.size(); ++index) {
      const std::string at = fmt::format("sections/{}/", index);
      MESSAGE("error: ", results.number(at + "joules") / truth[results.text(at + "name")] - 1);
      CHECK(results.number(at + "joules") == near(truth[results.text(at + "name")], 0.01));
      CHECK(results.number(at + "joules") == near(report.number(at + "joules"), 1e-4));
      // Its edges are rounded to microseconds.
      CHECK(results.number(at + "seconds") + 1e-5 >= least_seconds.at(results.text(at + "name")));
    }
    return results;
  }

  Outcome outcome;

 private:
  std::string include_ = POWERMETER_SOURCE_DIR "/service/include";
  TempDir temporary_;
  SimulatedMeter meter_{"ardupower", {"--load", "square:10,35,0.37s"}};
  RunningDaemon daemon_{meter_};
};

}  // namespace

TEST_SUITE_BEGIN("plain");

TEST_CASE("sections: the example in C in real time") {
  const JsonObject results = Example({"cc", "-std=c11", "-pedantic", Example::source("sections.c")})
                                 .run_and_check({}, {{"solve", 0.9}, {"smooth", 0.6}});
  CHECK(results.list("sections", "calls") == Arguments{"1", "3"});
  CHECK(results.number("sections/0/exclusive/joules") ==
        near(results.number("sections/0/joules") - results.number("sections/1/joules"), 1e-6));
  CHECK(results.number("sections/0/exclusive/flops") ==
        results.number("sections/0/flops") - results.number("sections/1/flops"));
  CHECK(results.number("sections/1/flops_per_joule") ==
        near(results.number("sections/1/flops") / results.number("sections/1/joules")));
}

TEST_CASE("sections: the example in C++ with OpenMP in real time") {
  Example example({"c++", "-std=c++11", "-pedantic", "-fopenmp", Example::source("threads.cpp")});
  const JsonObject results = example.run_and_check({}, {{"prepare", 0.3}, {"solve", 0.6}});
  const double solve = results.number("sections/1/joules");
  CHECK(results.number("processes/0/threads/0/sections/1/joules") +
            results.number("processes/0/threads/1/sections/0/joules") ==
        near(solve, 1e-6));
  CHECK(std::stod(example.outcome.out) == near(solve + results.number("sections/0/joules"), 0.1));
}

TEST_CASE("sections: the example in Fortran in real time") {
  const JsonObject results =
      Example({"gfortran", "-std=f2008", "-pedantic", POWERMETER_SOURCE_DIR "/service/include/powermeter/sections.f90",
               Example::source("sections_example.f90")})
          .run_and_check({}, {{"warm up", 0.3}, {"solve", 0.6}});
  CHECK(results.number("sections/1/flops") >= 2e6);
}

TEST_CASE("sections: four ranks under mpirun count their node's energy once in real time") {
  const JsonObject results = Example({"mpicc", "-std=c11", Example::source("ranks.c")})
                                 .run_and_check({"mpirun",
                                                 "-n",
                                                 "4",
                                                 "--oversubscribe",
                                                 "--allow-run-as-root",
                                                 "--mca",
                                                 "plm",
                                                 "isolated",
                                                 "--mca",
                                                 "pml",
                                                 "ob1",
                                                 "--mca",
                                                 "btl",
                                                 "self,vader",
                                                 "--mca",
                                                 "oob_tcp_if_include",
                                                 "lo",
                                                 "--mca",
                                                 "mpi_yield_when_idle",
                                                 "1"},
                                                {{"work", 0.8}, {"wait", 0.3}});
  CHECK(results.list("processes", "rank") == Arguments{"0", "1", "2", "3"});
  CHECK(results.list("sections", "calls") == Arguments{"4", "4"});
  double joules = results.number("outside/joules");
  for (int rank = 0; rank < 4; ++rank) {
    for (const std::string& part : results.list(fmt::format("processes/{}/sections", rank), "joules"))
      joules += std::stod(part);
  }
  CHECK(joules == near(results.number("joules"), 1e-6));
  CHECK(results.number("mean_watts") == near(16 * 22.5, 0.15));
}

TEST_CASE("sections: the libraries export only their interfaces and link little") {
  for (const auto& [library, prefix] :
       {std::pair{"powermeter_sections", " T powermeter_"}, {"powermeter_plugin", " T SCOREP_MetricPlugin_"}}) {
    const std::string path = fmt::format("{}/lib{}.so", POWERMETER_LIBRARIES, library);
    const std::string symbols = run({"nm", "--dynamic", "--defined-only", path}).out;
    for (const std::string_view symbol : split(trim(symbols), '\n')) check_contains(symbol, prefix);
    const std::string needed = run({"readelf", "--dynamic", path}).out;
    check_contains(needed, "libstdc++");
    for (const char* const other : {"serialport", "libz", "boost", "libicu", "libdate"})
      CHECK_FALSE(contains(needed, other));
  }
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("threads");

TEST_CASE("sections: a daemon's clock that is 2 s off moves no section") {
  const SimulatedMeter meter("lmg450", steady_load());
  meter.dir().write("skew", "2");
  const RunningDaemon daemon(meter, {},
                             {.environment = {"LD_PRELOAD=" POWERMETER_SHIM, "SHIM_DIR=" + meter.dir().path()}});
  const JsonObject results = json_of(
      run(script({"start=cool", "sleep=0.3", "stop", "sleep=0.1", "shell=" + meter.injection("load constant:90"),
                  "sleep=0.3", "start=hot", "sleep=0.6", "stop=hot", "json=-"}),
          measured_by(daemon.url(), {"POWERMETER_LINES=0-1"})));
  CHECK(results.number("sections/0/mean_watts") == near(50, 1e-6));
  CHECK(results.number("sections/1/mean_watts") == near(180, 1e-6));
  CHECK(results.text("sections/1/too_short") == "false");
}

TEST_CASE("sections: under run they need no daemon and are in its results and log") {
  const SimulatedMeter meter("lmg450", steady_load());
  const TempDir temporary;
  const Arguments job = script({"state", "thread=start=side,sleep=0.2,stop", "start=main", "sleep=0.4", "stop", "join",
                                "state", "energy", "json=" + meter.dir() / "own.json"});
  const Outcome outcome = run(meter.run({"--runs", "2", "--lines", "1-2", "-o", meter.log(), "--"}) + job,
                              {.environment = {"TMPDIR=" + temporary.path()}});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  CHECK(list_directory(temporary.path()).empty());
  const std::vector<std::string_view> energy = split(outcome.out, ' ');
  CHECK(std::stod(std::string(energy.at(1))) == near(50, 1e-6));
  CHECK(std::stod(std::string(energy.at(0))) == near(50 * std::stod(std::string(energy.at(2))), 1e-6));

  const JsonObject own = JsonObject::parse(slurp(meter.dir() / "own.json"));
  const JsonObject results = meter.results();
  const JsonObject report = report_of({meter.log()});
  const auto joules_of = [](const JsonObject& json, const std::string& path, const std::string& name) {
    const Arguments names = json.list(path, "name");
    return std::stod(json.list(path, "joules")
                         .at(static_cast<std::size_t>(std::find(names.begin(), names.end(), name) - names.begin())));
  };
  for (const char* const name : {"main", "side"}) {
    CHECK(joules_of(own, "sections", name) >= 10);
    CHECK(joules_of(results, "runs/1/sections", name) == near(joules_of(own, "sections", name), 1e-4));
    CHECK(joules_of(report, "sections", name) == near(2 * joules_of(results, "sections", name), 1e-4));
  }
  check_contains(run(program({"plot", meter.log(), "-o", "-"})).out, "side");
}

TEST_CASE("sections: a line that lies inside another is not counted twice") {
  const SimulatedMeter meter("lmg450", steady_load());
  const Outcome outcome = run(meter.run({"--lines", "0-2", "--inside", "line2=line0", "--"}) +
                              script({"state", "start=main", "sleep=0.4", "stop", "state", "energy"}));
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  CHECK(std::stod(std::string(split(outcome.out, ' ').at(1))) == near(50, 1e-6));
}

TEST_CASE("sections: slips are told and many short calls are counted") {
  const SimulatedMeter meter("lmg450", steady_load());
  const RunningDaemon daemon(meter);
  const Outcome outcome = run(
      script({"thread=calls=30000,start=lost", "calls=30000", "join", "stop=stray", "flops=1", "fork", "start=open\n",
              "flops=-1", "thread=calls=300000", "text=2", "start=late", "json=-", "json=/proc/absent/x"}),
      measured_by(daemon.url()));
  CHECK(outcome.status == 1);
  for (const char* const message :
       {"'lost' was never stopped", "'stray' was stopped while", "with no section open", "negative or no number",
        "was still open", "leave out 'tiny'", "tiny *", "Too short for the meter", "Rank 0 on ", ", thread 1\n",
        "later sections are not recorded", "cannot write /proc/absent/x"}) {
    check_contains(outcome.err, message);
  }
  const JsonObject results = JsonObject::parse(outcome.out);
  CHECK(results.number("sections/0/calls") >= 60000);
  CHECK(results.number("sections/0/mean_watts") == near(100, 1e-4));
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("live");

TEST_CASE("sections: with no meter nothing happens and with a dead one only times are known") {
  const Arguments job = script({"state", "start=a", "sleep=0.05", "stop", "state", "energy"});
  const Outcome idle = run(job + Arguments{"text=2", "json=-"}, measured_by(""));
  CHECK(idle.status == 0);
  CHECK(idle.err.empty());
  CHECK(idle.out.starts_with("nan nan 0."));

  const ReservedPort closed;
  for (const std::string& url : {loopback_url(closed.number()) + "/m", std::string("node7")}) {
    const JsonObject results =
        json_of(run(script({"trap", "start=a", "sleep=0.05", "stop", "text=2", "json=-"}), measured_by(url)));
    CHECK(results.text("joules") == "null");
    CHECK(results.text("sections/0/joules") == "null");
    CHECK(results.number("sections/0/seconds") >= 0.05);
    check_contains(results.text("warnings/0"), url == "node7" ? "http://" : "cannot connect");
  }
  const Outcome failed = run(script({"start=a", "exit=7"}), measured_by(loopback_url(closed.number()) + "/m"));
  CHECK(failed.status == 7);
  check_contains(failed.err, "'a' was still open");
}

TEST_CASE("sections: a program's own habits do it no harm") {
  const SimulatedMeter meter("lmg450", steady_load());
  const RunningDaemon daemon(meter);
  const ChildOptions measured = measured_by(daemon.url());
  const JsonObject crossed = json_of(run(script({"guard=first", "guard=second", "unguard", "sleep=0.2", "unguard",
                                                 "thread=cancel,calls=50000", "join", "json=-"}),
                                         measured));
  CHECK(crossed.number("sections/0/seconds") < crossed.number("sections/1/seconds") - 0.19);
  CHECK(crossed.number("sections/2/calls") == 50000);

  const JsonObject limited =
      json_of(run(Arguments{"prlimit", "--fsize=50000"} + script({"calls=100000", "json=-"}), measured));
  check_contains(limited.text("warnings/0"), "File too large");

  const Outcome closed = run(script({"calls=20000", "close=" + meter.dir() / "data", "calls=20000"}), measured);
  CHECK(slurp(meter.dir() / "data").empty());
  CHECK(closed.status == 0);
  check_contains(closed.err, "has closed the descriptor");
}

TEST_CASE("sections: a program that is killed keeps them in real time") {
  const SimulatedMeter meter("lmg450", steady_load());
  const RunningDaemon daemon(meter);
  const auto killed_by = [](const std::string& signal) {
    return script(
        {"start=done", "sleep=0.3", "stop", "start=cut", "sleep=0.2", "shell=kill -" + signal + " $PPID", "sleep=30"});
  };
  const Outcome ended = run(killed_by("TERM"), measured_by(daemon.url()));
  CHECK(ended.status == 128 + SIGTERM);
  check_contains(ended.err, "'cut' was still open");
  CHECK(report_of({daemon.url()}).list("sections", "name") == Arguments{"done", "cut"});

  const Outcome killed = run(program({"run", daemon.url(), "--json", "-", "--"}) + killed_by("KILL"));
  REQUIRE_MESSAGE(killed.status == 128 + SIGKILL, killed.err);
  const JsonObject results = JsonObject::parse(killed.out);
  CHECK(results.list("sections", "name") == Arguments{"done", "cut"});
  CHECK(results.text("method/simulated") == "true");
  CHECK(results.number("sections/0/seconds") >= 0.3);
  CHECK(results.number("sections/0/mean_watts") == near(100, 1e-4));
}

TEST_CASE("sections: ranks of one node count it once under any launcher") {
  const SimulatedMeter meter("lmg450", steady_load());
  const auto check_launcher = [&](const std::string& variables) {
    const std::string launch = "for r in 1 2 0; do " + variables + R"( "$@" & done; wait)";
    const Outcome outcome =
        run(meter.run({"--", "sh", "-c", launch, "sh"}) + script({"start=a", "sleep=0.6", "stop", "json=-"}),
            {.environment = {"POWERMETER_SHARED_DIR=" + meter.dir().path()}});
    const JsonObject own = json_of(outcome);
    CHECK(own.list("processes", "rank") == Arguments{"0", "1", "2"});
    CHECK(own.number("sections/0/mean_watts") == near(100, 1e-4));
    CHECK(meter.results().number("sections/0/joules") == near(own.number("sections/0/joules"), 1e-4));
  };
  check_launcher("PMI_RANK=$r PMI_SIZE=3 SLURM_PROCID=$r SLURM_STEP_NUM_TASKS=3 SLURM_STEP_NUM_NODES=1");
  check_launcher("PMI_ID=$r PMI_PORT=localhost:1");
}

TEST_CASE("sections: programs that follow one another in a rank keep their own") {
  const SimulatedMeter meter("lmg450", steady_load());
  const RunningDaemon daemon(meter);
  const TempDir shared;
  const auto as_rank = [&](const std::string& rank, const std::string& name) {
    return run(script({"start=" + name, "stop", "json=-"}),
               measured_by(daemon.url(), {"PMI_RANK=" + rank, "PMI_SIZE=2", "POWERMETER_SHARED_DIR=" + shared.path()}));
  };
  for (const char* const name : {"first", "second"}) CHECK(as_rank("1", name).status == 0);
  for (const char* const name : {"first", "second"})
    CHECK(json_of(as_rank("0", name)).list("sections", "name") == Arguments{name});
  CHECK(list_directory(shared.path()).empty());
}

TEST_CASE("sections: ranks on several meters add up and one that is missing is named") {
  const SimulatedMeter meter("lmg450", steady_load());
  const RunningDaemon daemon(meter);
  const TempDir shared;
  const auto run_job = [&](const Arguments& lines, const std::string& wait) {
    std::list<Child> ranks;
    for (const std::string& its_lines : lines) {
      ranks.emplace_back(
          script({"start=a", "flops=100", "sleep=0.3", "stop", "json=-"}),
          measured_by(daemon.url(), {"SLURM_PROCID=" + std::to_string(ranks.size()), "SLURM_STEP_NUM_TASKS=3",
                                     "POWERMETER_WAIT=" + wait, "POWERMETER_SHARED_DIR=" + shared.path(),
                                     "POWERMETER_LINES=" + its_lines}));
    }
    for (; ranks.size() > 1; ranks.pop_back()) CHECK(ranks.back().wait().out.empty());
    return json_of(ranks.front().wait());
  };
  const JsonObject whole = run_job({"0", "1-2", "1-2"}, "30s");
  CHECK(whole.number("meters/0/mean_watts") == near(25));
  CHECK(whole.number("meters/1/mean_watts") == near(50));
  CHECK(whole.number("joules") == near(whole.number("meters/0/joules") + whole.number("meters/1/joules")));
  CHECK(whole.number("sections/0/flops") == 300);
  CHECK(list_directory(shared.path()).empty());

  const JsonObject twice = run_job({"0-1", "1-2", "3"}, "30s");
  CHECK(twice.text("joules") == "null");
  check_contains(twice.text("warnings/0"), "would count twice");
  check_contains(run_job({"0"}, "0.1s").text("warnings/0"), "2 of 3 ranks did not report");
}

TEST_SUITE_END();

}  // namespace powermeter::test
