// The energy rule's hard cases, through the built program.

#include <fmt/core.h>

#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/simulated_meter.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {

TEST_CASE("rule: time in which a meter was mute is estimated and not covered" * doctest::test_suite("live")) {
  const SimulatedMeter meter("ardupower", {"--load", "square:10,100,2s", "--fault", "mute=0.9s@1.15s"});
  CHECK(run(meter.run({"--lines", "0", "--strict", "--", "sleep", "2.5"})).status == 3);
  CHECK(meter.results().number("coverage") == near(0.64, 0.04));
  CHECK(meter.results().number("estimated") == near(0.36, 0.07));
}

TEST_CASE("rule: means of a line that is mostly missing give the joules of its rows") {
  const TempDir dir;
  std::string wire;
  for (int frame = 0; frame < 1800; ++frame)
    wire += lmg_frame(std::array{100.F, frame % 180 < 60 ? 70.F : 9.91e37F, 0.F, 0.F});
  const Arguments stream =
      program({"stream", "--device", "lmg450", dir.write("wire.bin", wire), "--lines", "0-1", "--rate", "20"});
  const JsonObject rows = report_of({dir.write("rows.csv", run(stream).out)});
  const JsonObject means = report_of({dir.write("means.csv", run(stream + Arguments{"--every", "7s"}).out)});
  for (const JsonObject& json : {rows, means}) {
    CHECK(json.number("joules") == near(11100, 1e-6));
    CHECK(json.number("coverage") == near(1.0 / 3, 1e-6));
  }
}

TEST_CASE("rule: a meter may change its rate") {
  const TempDir dir;
  const JsonObject json =
      report_of({dir.write("log.csv", "time,a_W\n" + log_rows(0, 100, 0.05, "100") + log_rows(100, 700, 2, "100"))});
  CHECK(json.number("joules") == near(70000));
  CHECK(json.number("coverage") == 1);
}

TEST_CASE("rule: scattered empty cells leave no hole in a total or its curve") {
  const TempDir dir;
  std::string header = "time";
  for (int node = 0; node < 32; ++node) header += fmt::format(",n{}_W", node);
  const std::string log = dir.write("job.csv", header + "\n" + log_rows(0, 6000, 60, [](double time) {
                                                 std::string cells;
                                                 const auto row = static_cast<int>(time / 60);
                                                 for (int node = 0; node < 32; ++node)
                                                   cells +=
                                                       row > 1 && row < 100 && row % 10 == node % 10 ? "," : ",200";
                                                 return cells.substr(1);
                                               }));
  const JsonObject json = report_of({log});
  CHECK(json.number("joules") == near(32 * 200 * 6000));
  CHECK(json.number("mean_watts") == near(32 * 200));
  CHECK(json.number("coverage") == near(0.9));
  CHECK(json.list("warning_codes") == Arguments{"estimated"});
  const std::string plot = run(program({"plot", log, "-o", "-"})).out;
  const std::size_t total = plot.find("<title>Total</title>");
  REQUIRE(total != std::string::npos);
  const std::string_view curve(&plot[plot.rfind("<path", total)], &plot[total]);
  CHECK(std::count(curve.begin(), curve.end(), 'M') == 1);
}

TEST_CASE("rule: a baseline begins where the first value does") {
  const TempDir dir;
  const JsonObject json = report_of(
      {dir.write("log.csv", "time,a_W\n" + log_rows(0, 20, 1, "50") + log_rows(20, 40, 1, "250")), "--idle", "20s"});
  CHECK(json.number("idle_watts") == 50);
  CHECK(json.number("net_joules") == 4000);
}

TEST_CASE("rule: a plot shows the value that stands for the end of its window") {
  const TempDir dir;
  const std::string log =
      dir.write("log.csv", "time,a_W\n" + log_rows(0, 60, 10, [](double time) { return time == 40 ? "1000" : "10"; }));
  check_contains(run(program({"plot", log, "--to", "25s", "-o", "-"})).out, ">1000</text>");
}

TEST_CASE("rule: a job's times are moved by a step of the wall clock") {
  const TempDir dir;
  const std::string log = dir.write("log.csv", "time,node1_W\n" + log_rows(0, 3600, 10, [](double time) {
                                                 return time > 600 && time <= 1200 ? "300" : "100";
                                               }));
  dir.write("log.csv.events.jsonl", fmt::format(R"({{"type":"clock_step","time":{},"seconds":900}})"
                                                "\n",
                                                log_epoch + 30));
  const std::string jobs =
      dir.write("jobs.txt", "JobID|Start|End|NodeList\n1|2026-03-01T12:25:00|2026-03-01T12:35:00|node1\n");
  CHECK(report_of({log, "--jobs", jobs, "--zone", "UTC"}).number("jobs/0/joules") == 180000);
  CHECK(report_of({log, "--from", "2026-03-01T12:25Z", "--to", "2026-03-01T12:35Z"}).number("joules") == 180000);
}

TEST_CASE("rule: a mistyped last time is named") {
  const TempDir dir;
  const std::string log = dir.write("log.csv", "time,a_W\n" + log_rows(0, 60, 1, "100") + "17723664610,100\n");
  for (const Arguments& command :
       {Arguments{"report"}, {"fold"}, {"check", "--idle-watts", "1", "--peak-watts", "99"}}) {
    const Outcome outcome = run(program(command + Arguments{log}));
    CHECK(outcome.status == 2);
    check_contains(outcome.err, "row 62: the time 17723664610.000000");
  }
}

TEST_CASE("rule: a thousand open sections take little memory" * doctest::test_suite("plain")) {
  const TempDir dir;
  sim::Random random(1);
  const std::string log =
      dir.write("log.csv", "time,a_W,b_W\n" + log_rows(0, 600, 0.002, [&](double /*time*/) {
                             return fmt::format("{:.3f},{:.3f}", random.between(0, 500), random.between(0, 500));
                           }));
  std::string events;
  for (int section = 0; section < 1000; ++section)
    events += marker_event(section * 0.01, std::to_string(section), "begin");
  dir.write("log.csv.events.jsonl", events);
  const Outcome outcome = run(program({"report", log, "--json", "-"}));
  CHECK(JsonObject::parse(outcome.out).list("sections", "name").size() == 1000);
  CHECK(outcome.usage.ru_maxrss < 200 * 1024);
}

}  // namespace powermeter::test
