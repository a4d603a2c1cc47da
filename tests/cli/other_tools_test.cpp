// Other tools' logs, and `export`.

#include <filesystem>

#include <fmt/core.h>

#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"

namespace powermeter::test {
namespace {

/// Ten rows a second apart, after `log_epoch`. They should have 1,201 to 1,210 W, and so 12,055 J.
std::string ten_rows(const std::string& header, const char* row) {
  std::string text = header.empty() ? "" : header + "\n";
  for (int second = 1; second <= 10; ++second) {
    text += fmt::format(fmt::runtime(row), fmt::arg("s", second), fmt::arg("unix", 1772366400 + second),
                        fmt::arg("w", 1200 + second), fmt::arg("rest", 200 + second));
    text += '\n';
  }
  return text;
}

std::string nvidia_rows(const std::string& header, const char* row) {
  std::string text = header + "\n";
  for (int second = 1; second <= 20; ++second) {
    for (int gpu = 0; gpu < 3; ++gpu)
      text += fmt::format(fmt::runtime(row), fmt::format("2026/03/01 12:00:{:02}.{:03}", second, 2 * gpu), gpu,
                          100 * (gpu + 1));
  }
  return text;
}

}  // namespace

TEST_CASE("other tools: tables of times and power") {
  const TempDir dir;
  for (const auto& [text, options] : std::vector<std::pair<std::string, Arguments>>{
           {ten_rows("timestamp,Power (W)", "{unix}000,{w}"), {}},
           {ten_rows("ts;gpu_mW;temperature", "{unix}000000;{w}000;40"), {}},
           {ten_rows("host_time\tLoad in kW", "{unix}000000000\t1.{rest}"), {}},
           {ten_rows("t,Watts", "{unix}.000000001,{w}.0"), {}},
           {ten_rows("Zeit;Leistung [W]", "01.03.2026 13:00:{s:02};1.{rest},0"), {"--zone", "Europe/Berlin"}},
           {ten_rows("Date,Time,Power", "3/1/2026,12:00:{s:02} PM,\"1,{rest}.0 W\""), {"--date-order", "mdy"}},
           {ten_rows(",power_W,power_limit_W", "2026-03-01 17:30:{s:02}+05:30,{w},2000"), {}},
           {ten_rows("Export of rack 7\nDate,2026-03-01\n\ntime,p\ns,W", "{unix},{w}") + "Total,12055\n", {}},
           {ten_rows("timestamp,note,power_W", "{unix},\"two\nlines\",{w}"), {}},
           {ten_rows("# when power_W", "{unix}   {w}"), {}},
           {ten_rows("", "Sun Mar  1 12:00:{s:02} UTC 2026, {w} W"), {"--time-column", "1"}},
           {ten_rows("", "2026-03-01T12:00:{s:02}Z,{w} W"), {}},
           {ten_rows("", "{unix},{w}000000"), {"--watts", "2:uW"}},
           {ten_rows("millis,P [W]", "{s}000,{w}"), {"--start", "2026-03-01T12:00"}},
           {ten_rows("time,a_W", "{s}000,{w}"), {"--time-unit", "ms", "--start", "1772366400"}},
           {ten_rows("time,a_W", "12:00:{s:02},{w}"), {"--start", "2026-03-01"}},
           {ten_rows("time;a_W", "{unix};1.{rest}"), {"--decimal", "comma"}},
           {ten_rows("time;a_kW", "{unix}.0;1.{rest}"), {}},
           {ten_rows("T,P,I,V", "{unix}.0, {w},  1.4, 230") + "Interrupted, exiting\n", {}},
           {ten_rows("",
                     "Time,03-01-2026 "
                     "12:00:{s:02}.000,Watts,{w},Volts,-1,Amps,-1,PF,-1,Mark,x,Ch1,Watts,1000,Volts,230,Ch2,Watts,{"
                     "rest},Volts,230"),
            {}},
           {ten_rows("turbostat version 1\nCPUID(0): x",
                     "Time_Of_Day_Seconds\tCore\tCorWatt\tPkgWatt\tRAMWatt\n{unix}\t-\t50\t1000\t{rest}\n{unix}"
                     "\t0\t50\t1000\t{rest}\n{unix}\t1"),
            {}},
           {ten_rows("timestamp gpu_instant gpu_average", "{unix}.000 {w}.000 7.000\nM {s}.000 \"step\""),
            {"--watts", "gpu_instant"}},
       }) {
    const std::string& rows = text;
    CAPTURE(rows);
    const JsonObject json = report_of(Arguments{dir.write("log.txt", text)} + options, {.environment = {"TZ=UTC"}});
    CHECK(json.number("joules") == near(12055));
    CHECK(json.number("from") == log_epoch);
    CHECK(json.number("coverage") == 1);
  }
}

TEST_CASE("other tools: the output says what was taken and assumed") {
  const TempDir dir;
  const Outcome outcome =
      run(program({"report", dir.write("log.csv", ten_rows("date,gpu [mW]", "2026/03/01 12:00:{s:02},{w}"))}));
  check_contains(outcome.out, "time from 'date' as dates in local time; power from 'gpu [mW]' in mW");
  check_contains(outcome.err, "give --zone");
  CHECK(report_of({dir.write("pmt.log", ten_rows("timestamp device", "{unix}.000 {w}.000\nM {s}.000 \"a b\""))})
            .text("markers/9/label") == "a b");
}

TEST_CASE("other tools: what is ambiguous names the option that settles it") {
  const TempDir dir;
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {ten_rows("timestamp,power.draw [W],power.draw.instant [W]", "{unix},{w},{w}"), "--watts 'power.draw [W]'"},
           {ten_rows("timestamp,power", "{unix},{w}"), "--watts 'power:W'"},
           {ten_rows("TIME,POWER_MW", "{unix},{w}"), "megawatts or milliwatts"},
           {ten_rows("timestamp voltage current", "{unix}.000 12.000 1.000"), "--watts COLUMN:UNIT"},
           {ten_rows("time;a_W", "{unix};1.{rest}"), "--decimal"},
           {ten_rows("time,a_W", "46082.0000{s:02},{w}"), "--time-unit d"},
           {ten_rows("time,a_W", "{s}00,{w}"), "--time-unit s, ms"},
           {ten_rows("cpu_time,gpu_time,a_W", "{s},{s},{w}"), "--time-column"},
           {ten_rows("date,a_W", "{s:02}/03/2026 12:00,{w}"), "--date-order"},
           {ten_rows("time,a_W", "2026-03-29 {s:02}:30,{w}"), "occurs never"},
           {ten_rows("time,a_W", "2026-10-25 {s:02}:30,{w}"), "give theirs with --zone"},
           {nvidia_rows("timestamp, power.draw [W]", "{0}, {2}\n"), "add `index`"},
           {ten_rows("time,what,a_W", "{unix},x,1\n{unix},y,2"), "--device-column"},
       }) {
    const std::string& rows = text;
    CAPTURE(rows);
    const Outcome outcome = run(program({"report", dir.write("log.csv", text)}), {.environment = {"TZ=Europe/Berlin"}});
    CHECK(outcome.status == 2);
    check_contains(outcome.err, message);
  }
}

TEST_CASE("other tools: dates go on through the hour that summer time repeats") {
  const TempDir dir;
  std::string text = "date,a_W\n";
  for (const int hour : {1, 2, 2, 3}) {
    for (int minute = 0; minute < 60; minute += 10) text += fmt::format("2026-10-25 {:02}:{:02}:00,1\n", hour, minute);
  }
  CHECK(report_of({dir.write("log.csv", text), "--zone", "Europe/Berlin", "--strict"}).number("joules") == 4 * 3600);
}

TEST_CASE("other tools: a missing or impossible value costs only its cell") {
  const TempDir dir;
  for (const std::string cell :
       {"NA", "[N/A]", "[Not Supported]", "nan", "null", "-", "#N/A", "inf", "9.91E+37", "4294967295"}) {
    const std::string rows =
        "time,a_W,b_W\n" + log_rows(0, 20, 1, [&](double now) { return now == 5 || now == 9 ? cell + ",1" : "2,1"; });
    const JsonObject json = report_of({dir.write("log.csv", rows)});
    CHECK(json.number("joules") == 60);
    CHECK(json.list("lines", "missing") == Arguments{"2", "0"});
    CHECK(contains(json.text("warnings/0"), "the first in row 6: '" + cell + "'") ==
          (cell == "inf" || cell.size() > 7 ? cell.front() != '[' : false));
  }
  CHECK(report_of({dir.write("log.csv", "time,a_W\n1,2\n2,2\n3,900\n4,2\n5,2\n"), "--max-watts", "500"})
            .number("joules") == 10);
}

TEST_CASE("other tools: a column names the device") {
  const TempDir dir;
  const std::string gpus =
      dir.write("gpus.csv", nvidia_rows("timestamp, name, index, power.draw [W]", "{}, A100, {}, {}.00 W\n"));
  const JsonObject json = report_of({gpus, "--zone", "UTC"});
  CHECK(json.list("meters", "name") == Arguments{"gpu0", "gpu1", "gpu2"});
  CHECK(json.list("meters", "joules") == Arguments{"2000.0", "4000.0", "6000.0"});
  CHECK(json.number("joules") == 12000);
  CHECK(json.number("coverage") == 1);
  CHECK(JsonObject::parse(run({"sh", "-c", "cat $1 | $0 report - --json -", program({})[0], gpus}).out)
            .number("joules") == 12000);

  // One after the other, and each at a rate of its own.
  const std::string hosts =
      dir.write("hosts.csv", "time,host,watts\n" + log_rows(0, 60, 1, "a1,10") + log_rows(0, 60, 20, "a2,100"));
  const JsonObject jobs =
      report_of({hosts, "--jobs", dir.write("jobs", "JobID|Start|End|NodeList\n1|1772366400|1772366440|a2\n")});
  CHECK(jobs.number("joules") == 6600);
  CHECK(jobs.number("jobs/0/joules") == 4000);
  CHECK(report_of({dir.write("load.csv", ten_rows("index,time,gpu,watts", "{s},{unix},97,{w}"))}).number("joules") ==
        12055);
}

TEST_CASE("other tools: the quick way through rows gives what the slow way does") {
  const TempDir dir;
  sim::Random random(3);
  std::string text = "\"when\",note,a [mW],b\n";
  double joules = 0;
  for (int row = 1; row <= 4000; ++row) {
    const std::array<const char*, 4> forms{"{} W", " {} W", "\"{}e3 mW\"", "{}.000 W"};
    const std::uint64_t a = random.below(100000);
    const std::uint64_t b = random.below(1000);
    text += fmt::format("\"2026-03-01T{:02}:{:02}:{:02}.5Z\",{},{},", 2 * row / 3600, 2 * row / 60 % 60, 2 * row % 60,
                        row % 9 == 0 ? "\"x,y\"" : "#", a);
    text += fmt::format(fmt::runtime(forms.at(random.below(50) == 0 ? random.below(4) : 0)), b) + "\r\n";
    joules += 2 * (static_cast<double>(a) / 1000 + static_cast<double>(b));
  }
  CHECK(report_of({dir.write("log.csv", text), "--strict"}).number("joules") == near(joules));
}

TEST_CASE("other tools: all that zstdcat reads") {
  const TempDir dir;
  dir.write("log.csv", "time,a_W\n" + log_rows(0, 30000, 1, "2"));
  for (const std::string packer : {"pzstd -q", "zstd --no-check", "xz", "xz --format=lzma", "lz4", "gzip"}) {
    CAPTURE(packer);
    REQUIRE(run({"sh", "-c", "cd $0 && " + packer + " -c <log.csv >packed", dir.path()}).status == 0);
    CHECK(report_of({dir / "packed", "--strict"}).number("joules") == 60000);
    std::filesystem::resize_file(dir / "packed", std::filesystem::file_size(dir / "packed") - 3);
    CHECK(run(program({"report", dir / "packed", "--strict"})).status != 0);
  }
}

TEST_CASE("other tools: export writes our own log with the same joules") {
  const TempDir dir;
  const std::string one =
      dir.write("one.txt", "timestamp,gpu [mW]\n1772366401000,1500\n1772366402000,NA\n1772366403000,2001\n");
  CHECK(run(program({"export", one, "--format", "csv"})).out ==
        "time,gpu_W\n1772366401.000000,1.5\n1772366402.000000,\n1772366403.000000,2.001\n");
  const std::string gpus = dir.write("gpus.csv", nvidia_rows("timestamp, index, power.draw [W]", "{}, {}, {}\n"));
  REQUIRE(run(program({"export", gpus, "-o", dir / "ours.csv.zst"})).status == 0);
  const JsonObject json = report_of({dir / "ours.csv.zst"});
  CHECK(json.list("lines", "name") == Arguments{"gpu0", "gpu1", "gpu2"});
  CHECK(json.list("lines", "joules") == Arguments{"2000.0", "4000.0", "6000.0"});
  CHECK(run(program({"export", one, "-o", one, "--force"})).status == 2);
  check_contains(run(program({"export", one, dir.write("wall.csv", "time,x_W\n" + log_rows(0, 3, 1, "9"))})).err,
                 "may overlap");
}

TEST_CASE("other tools: real recordings") {
  const std::string real = POWERMETER_SOURCE_DIR "/../shared/real/";
  if (!std::filesystem::exists(real)) {
    MESSAGE("SKIPPED: there is no ", real);
    return;
  }
  for (const auto& [options, joules] : std::vector<std::pair<Arguments, double>>{
           {{real + "mlperf/dgx-a100-wt333e.spl.txt"}, 2593572},
           {{real + "genoa/acpower.raw.txt"}, 34941},
           {{real + "genoa/turbostat.raw.txt"}, 22827},
           {{real + "pmd-a100/gpudata.csv", "--watts", "power.draw"}, 1309.5},
           {{real + "pmt/pmt-nvml.log", "--watts", "gpu_instant"}, 1851.1},
       }) {
    CHECK(report_of(options).number("joules") == near(joules, 2e-4));
  }
}

}  // namespace powermeter::test
