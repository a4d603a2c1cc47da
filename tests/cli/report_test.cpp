// `report`: its figures, windows and sections.

#include <cmath>

#include <fmt/core.h>

#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"

namespace powermeter::test {

TEST_CASE("report: the figures of a log in every format") {
  const TempDir dir;
  const std::vector<int> watts{7, 8, 10, 7, 6, 3, 6, 7, 12, 8, 8, 9, 4, 8, 9, 8, 5, 11, 10, 7};
  const std::string log =
      dir.write("run.csv", "time,cpu_W,=a|b_W,sum_W\n" + log_rows(0, 20, 1, [&](double time) {
                             return fmt::format("{},{},999", watts[std::size_t(time) - 1], time == 5 ? "" : "2");
                           }));
  const Outcome outcome =
      run(program({"report", log, "--strict", "--json", dir / "j", "--csv", dir / "c", "--markdown", dir / "m"}));
  CHECK(outcome.status == 3);
  check_contains(outcome.err, "5.0% of =a|b is estimated");
  check_contains(outcome.out, "193.00 J");

  const JsonObject json = JsonObject::parse(slurp(dir / "j"));
  CHECK(json.number("seconds") == 20);
  CHECK(json.number("joules") == 153 + 40);
  CHECK(json.number("coverage") == 0.95);
  CHECK(json.number("estimated") == 0.05);
  CHECK(json.number("energy_delay_product") == 193 * 20);
  CHECK(json.list("lines", "name") == Arguments{"cpu", "=a|b"});
  CHECK(json.list("lines", "missing") == Arguments{"0", "1"});
  CHECK(json.number("lines/0/mean_watts") == 7.65);
  CHECK(json.text("peak_watts") == "null");
  CHECK(report_of({log, "--from", "6s"}).number("peak_watts") == 14);
  CHECK(json.list("lines/0/percentiles") ==
        Arguments{"3.0", "4.0", "6.0", "7.0", "7.0", "8.0", "8.0", "8.0", "9.0", "10.0", "12.0"});
  check_contains(slurp(dir / "c"), ",cpu_J,'=a|b_J,estimated\n");
  check_contains(slurp(dir / "c"), ",1,,,20,193,,9.65,,0.95,0,,153,40,0.05\n");
  check_contains(slurp(dir / "m"), "| =a\\|b | 40.000 | 2.000 | 2.000 |");
}

TEST_CASE("report: a hole of 60 s lowers coverage and is not billed") {
  const TempDir dir;
  const std::string log =
      dir.write("run.csv", "time,a_W\n" + log_rows(0, 20, 0.1, "50") + log_rows(80, 100, 0.1, "50"));
  const JsonObject json = report_of({log});
  CHECK(json.number("seconds") == 100);
  CHECK(json.number("joules") == 2000);
  CHECK(json.number("coverage") == 0.4);
  CHECK(json.number("lines/0/mean_watts") == 50);
  check_contains(json.text("warnings/0"), "a hole of 60.000 s from 2026-03-01T12:00:20.000Z");
  CHECK(run(program({"report", log, "--strict"})).status == 3);
  CHECK(run(program({"report", log, "--strict", "--to", "15s"})).status == 0);
}

TEST_CASE("report: a change of rate is no hole in a file or a pipe" * doctest::test_suite("plain")) {
  const TempDir dir;
  std::string header = "time";
  std::string cells;
  for (int line = 0; line < 16; ++line) {
    header += fmt::format(",line{}_W", line);
    cells += line == 0 ? "1" : ",1";
  }
  const std::string slow = header + "\n" + log_rows(0, 30000, 2, cells);
  const std::string fast = log_rows(30000, 32000, 0.1, cells);
  const std::string log = dir.write("mixed.csv", slow + fast);
  CHECK(report_of({log}).number("lines/0/joules") == 32000);
  CHECK(report_of({log, "--lines", "0"}).number("lines/0/joules") == 32000);
  const Outcome piped = run({"sh", "-c", "cat $1 | $0 report - --strict --json -", program({})[0], log});
  CHECK(piped.status == 0);
  CHECK(JsonObject::parse(piped.out).number("lines/0/joules") == 32000);

  const Arguments apart{dir.write("slow.csv", slow), dir.write("fast.csv", header + "\n" + fast)};
  CHECK(report_of(apart).number("joules") == 16 * 32000);

  const std::string drifting = dir.write("drifting.csv", slow + log_rows(30000, 70000.02, 2.000001, cells));
  CHECK(report_of({drifting}).number("coverage") == 1);
}

TEST_CASE("report: a window in Unix or ISO or relative time") {
  const TempDir dir;
  const std::string log = dir.write(
      "run.csv", "time,a_W\n" + log_rows(0, 100, 1, [](double time) { return std::to_string(std::lround(time)); }));
  for (const auto& window : std::vector<std::pair<std::string, std::string>>{
           {"1772366410.5", "1772366420"},
           {"2026-03-01T12:00:10.5Z", "2026-03-01T13:30:20+01:30"},
           {"2026-03-01 07:00:10,5", "2026-03-01T07:00:20"},
           {"9.5s", "-1m20s"},
           {"+9500ms", "-80"},
       }) {
    CAPTURE(window.first);
    const JsonObject json =
        report_of({log, "--from", window.first, "--to", window.second}, {.environment = {"TZ=EST5"}});
    CHECK(json.number("seconds") == 9.5);
    CHECK(json.number("joules") == 155 - 5.5);
  }
  CHECK(report_of({log, "--from", "49s", "--to", "149s"}).number("coverage") == 0.5);

  const auto check_refused = [&](const Arguments& options, std::string_view message) {
    const Outcome outcome = run(program({"report", log}) + options, {.environment = {"TZ=CET-1CEST,M3.5.0,M10.5.0/3"}});
    CHECK(outcome.status == 2);
    check_contains(outcome.err, message);
  };
  check_refused({"--from", "10"}, "write --from 10s");
  check_refused({"--from", "20s", "--to", "10s"}, "is not before --to");
  check_refused({"--from", "2027-01-01"}, "the rows run from 2026-03-01T12:00:00.000Z");
  check_refused({"--from", "2026-02-30"}, "expected Unix seconds");
  check_refused({"--to", "2026-10-25T02:30"}, "occurs twice");
}

TEST_CASE("report: sections nest and repeat and may be left open") {
  const TempDir dir;
  const std::string log =
      dir.write("run.csv", "time,a_W\n" + log_rows(0, 50, 0.01, "10") + log_rows(50, 100, 0.01, "30"));
  dir.write("run.csv.events.jsonl",
            marker_event(10, "solve", "begin") + marker_event(12, "io", "begin") + marker_event(13, "", "end") +
                marker_event(40, "half") + marker_event(54, "io", "begin") + marker_event(55, "solve", "end") +
                marker_event(56, "io", "end") + marker_event(60, "stray", "end") + marker_event(90, "tail", "begin"));
  const JsonObject json = report_of({log, "--idle", "5s"});
  CHECK(json.list("sections", "name") == Arguments{"solve", "io", "tail"});
  CHECK(json.list("sections", "count") == Arguments{"1", "2", "1"});
  CHECK(json.list("sections", "joules") == Arguments{"550.0", "70.0", "300.0"});
  CHECK(json.list("sections", "net_joules") == Arguments{"100.0", "40.0", "200.0"});
  CHECK(json.list("markers", "label") == Arguments{"half"});
  check_contains(json.text("warnings/0"), "'stray' was ended but never begun");
  check_contains(json.text("warnings/1"), "'tail' was never ended");
  CHECK(report_of({log, "--from", "1772366450", "--to", "1772366480"}).list("sections", "joules") ==
        Arguments{"150.0", "60.0"});

  const Outcome beyond =
      run(program({"report", log, "--strict", "--events",
                   dir.write("late", marker_event(99, "late", "begin") + marker_event(101, "", "end"))}));
  CHECK(beyond.status == 3);
  check_contains(beyond.err, "beyond the data, and that time has no energy: 'late'");
}

TEST_CASE("report: several meters have subtotals and --lines chooses") {
  const TempDir dir;
  const Arguments logs{dir.write("wall.csv", "time,node_W\n" + log_rows(0, 10, 0.05, "200")),
                       dir.write("rails.csv", "time,cpu_W,gpu_W\n" + log_rows(0, 10, 0.01, "50,100"))};
  const JsonObject both = report_of(logs);
  CHECK(both.list("lines", "name") == Arguments{"wall.node", "rails.cpu", "rails.gpu"});
  CHECK(both.list("meters", "joules") == Arguments{"2000.0", "1500.0"});
  CHECK(both.text("joules") == "null");
  check_contains(both.text("warnings/0"), "overlap");

  CHECK(report_of(logs + Arguments{"--lines", "wall,rails.gpu", "--apart"}).number("joules") == 3000);
  CHECK(report_of(logs + Arguments{"--lines", "rails.0-1"}).list("warnings").empty());
  check_contains(run(program({"report", "--lines", "ram"}) + logs).err, "'ram' is not among the lines: wall.node (0)");
}

TEST_CASE("report: a result replaces an earlier result and no other file") {
  const TempDir dir;
  const std::string rows = "time,a_W\n" + log_rows(0, 10, 1, "1");
  const std::string log = dir.write("run.csv", rows);
  for (const char* const option : {"--json", "--csv", "--markdown", "--html"}) {
    CAPTURE(std::string(option));
    for (int time = 0; time < 2; ++time) CHECK(run(program({"report", log, option, dir / option})).status == 0);
    CHECK(run(program({"report", log, option, dir.write("other.csv", rows)})).status == 2);
    CHECK(run(program({"report", log, option, log, "--force"})).status == 2);
    CHECK(slurp(dir / "other.csv") == rows);
    CHECK(slurp(log) == rows);
    CHECK(run(program({"report", log, option, "/dev/full"})).status == 1);
  }
  const std::string kept = dir.write("kept.txt", "precious\n");
  CHECK(run({"sh", "-c", "$0 report $1 --json /dev/stdout >>$2", program({})[0], log, kept}).status == 0);
  CHECK(slurp(kept).starts_with("precious\n{"));
}

TEST_CASE("report: a local time is in the zone of $TZ") {
  const TempDir dir;
  const std::string log = dir.write("log.csv", "time,a_W\n" + log_rows(0, 100, 1, "1"));
  for (const auto& [zone, time] : std::vector<std::pair<std::string, std::string>>{
           {"UTC", "2026-03-01T12:00:10"},
           {"", "2026-03-01t12:00:10.000000000"},
           {"Europe/Berlin", "2026-03-01T13:00:10"},
           {":/usr/share/zoneinfo/Asia/Kolkata", "2026-03-01 17:30:10"},
           {"CET-1CEST", "2026-03-01T13:00:10"},
           {"<-03>3", "2026-03-01T09:00:10"},
           {"Nowhere/Known", "2026-03-01T11:30:10-0030"},
           {"Nowhere/Known", "2026-03-01T11:30:10-00:30"},
           {"Nowhere/Known", "2026-03-01 14:00:10 +02"},
       }) {
    CHECK(report_of({log, "--from", time}, {.environment = {"TZ=" + zone}}).number("seconds") == 90);
  }
  const auto refusal = [&](const std::string& zone, const std::string& time) {
    return run(program({"report", log, "--from", time}), {.environment = {"TZ=" + zone}}).err;
  };
  check_contains(refusal("Europe/Berlin", "2026-03-29T02:30"), "occurs never");
  check_contains(refusal("CET-1CEST", "2026-03-08T02:30"), "occurs never");
  check_contains(refusal("Nowhere/Known", "2026-03-01T12:00"), "set $TZ");
  for (const char* const time : {"26-03-01", "2026-03-01T24:00", "2026-03-01T12:00:60", "2026-03-01T12:00+25:00"})
    check_contains(refusal("UTC", time), "expected Unix seconds");
}

TEST_CASE("report: a log that is timed from zero does not begin at minus zero") {
  const TempDir dir;
  check_contains(run(program({"report", dir.write("log.csv", "time,a_W\n0.9999,1\n1.9999,1\n")})).out, "from 0.000 s");
}

}  // namespace powermeter::test
