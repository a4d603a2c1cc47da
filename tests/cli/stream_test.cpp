#include <cmath>
#include <csignal>

#include <fmt/core.h>

#include "drivers/transport/pseudo_terminal.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/simulated_meter.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

void check_every_frame(SimulatedMeter& meter, const Arguments& options, double frames_per_second) {
  INFO("at ", frames_per_second, " frames/s");
  const Outcome outcome = run(meter.stream_to_log(Arguments{"--duration", "1.5s", "--strict"} + options));
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  CHECK(outcome.out.empty());
  check_contains(outcome.err, "nothing lost");

  const Table log = Table::load(meter.log());
  const Match match = Match::of(log, meter.truth());
  CHECK(match.wrong_row_times.empty());
  CHECK(match.frames_skipped() == 0);
  CHECK(static_cast<double>(log.rows.size()) == doctest::Approx(1.5 * frames_per_second).epsilon(0.04));

  const std::vector<JsonObject> events = load_events(meter.events());
  REQUIRE(events.size() == 2);
  CHECK(events[0].text("format_version") == "1");
  CHECK(events[0].number("time") <= log.rows.front()[0]);
  CHECK(events[1].number("frames") == log.rows.size());
  CHECK(events[1].number("time") >= log.rows.back()[0]);
}

}  // namespace

TEST_CASE("stream: every Ardupower frame equals the truth in real time" * doctest::test_suite("threads")) {
  for (const auto& [lines, rate] :
       std::vector<std::pair<std::string, double>>{{"0-15", 490.2}, {"3", 5882}, {"8,12,15", 2353}}) {
    SimulatedMeter meter("ardupower", {"--noise", "20"});
    check_every_frame(meter, {"--lines", lines}, rate);
    CHECK(meter.final_state() == "stopped");
  }
}

TEST_CASE("stream: every LMG frame equals the truth and the panel is given back in real time" *
          doctest::test_suite("threads")) {
  for (const Arguments& panel : {Arguments{}, Arguments{"--echo", "on", "--eos", "crlf"}}) {
    SimulatedMeter meter("lmg450", panel);
    check_every_frame(meter, {}, 20);
    CHECK(meter.final_state() == "stopped, ASCII, local");
  }
}

TEST_CASE("stream: a meter left streaming is taken over" * doctest::test_suite("live")) {
  SimulatedMeter board("ardupower", {"--streaming"});
  check_every_frame(board, {"--lines", "0-7"}, 980);
  SimulatedMeter lmg("lmg450", {"--streaming", "--echo", "on"});
  check_every_frame(lmg, {"--lines", "1,3"}, 20);
}

TEST_CASE("stream: through a serial server and with no sleeping" * doctest::test_suite("live")) {
  SimulatedMeter board("ardupower", {"--tcp", "127.0.0.1:0", "--lump", "16ms"});
  check_every_frame(board, {"--latency", "0"}, 490);
  CHECK(board.final_state() == "stopped");
  SimulatedMeter lmg("lmg450", {"--tcp", "127.0.0.1:0"});
  check_every_frame(lmg, {"--cycle", "0.4"}, 4 / 1.5);
  CHECK(lmg.final_state() == "stopped, ASCII, local");
}

TEST_CASE("stream: a board that holds half a command gives the lines asked for" * doctest::test_suite("live")) {
  // Out of step, line 8 would come back as line 0, in frames of the same size.
  for (const auto& [half, lines] :
       std::vector<std::pair<char, std::string>>{{'\0', "8"}, {'\0', "2"}, {'\x41', "0-8"}}) {
    SimulatedMeter meter("ardupower", {"--noise", "20"});
    REQUIRE(write_all(open_output(meter.port(), 0).get(), std::string(1, half)));
    check_every_frame(meter, {"--lines", lines}, lines == "0-8" ? 840 : 5882);
  }
}

TEST_CASE("stream: stray bytes do not spoil an LMG's start" * doctest::test_suite("live")) {
  SimulatedMeter meter("lmg450");
  REQUIRE(write_all(open_output(meter.port(), 0).get(), "x"));
  check_every_frame(meter, {}, 20);
}

TEST_CASE("stream: missing LMG values are empty cells" * doctest::test_suite("live")) {
  const TempDir dir;
  const std::string load = dir.write("load.csv", "time,a_W,b_W\n0,230.5,\n1,230.5,\n");
  const SimulatedMeter meter("lmg450", {"--load", "csv:" + load, "--noise", "0"});
  CHECK(run(meter.stream({"--count", "1", "--sum"})).out.ends_with(",230.5,,0,0,\n"));
}

TEST_CASE("stream: damage is counted and fails --strict and gives no wrong row" * doctest::test_suite("live")) {
  for (const char* device : {"ardupower", "lmg450"}) {
    SimulatedMeter meter(device, {"--fault", "lose=3@0.5s", "--fault", "add=2@1s", "--fault", "mute=0.4s@1.5s"});
    const Outcome outcome = run(meter.stream_to_log({"--duration", "2.6s", "--strict"}));
    CHECK(outcome.status == 3);
    const Match match = Match::of(Table::load(meter.log()), meter.truth());
    CHECK(match.wrong_row_times.empty());
    CHECK(match.frames_skipped() >= 8);
    CHECK(load_events(meter.events(), "gap").size() == 3);
    const double reported = load_events(meter.events(), "summary").at(0).number("frames_lost");
    CHECK(std::fabs(reported - static_cast<double>(match.frames_skipped())) <= 2);
  }
}

TEST_CASE("stream: the built-in simulator brings its calibration" * doctest::test_suite("threads")) {
  const Outcome outcome =
      run(program({"stream", "--device", "ardupower", "sim", "--lines", "0-1", "--every", "0.2s", "--count", "3"}));
  const Table table = Table::parse(outcome.out);
  CHECK(outcome.status == 0);
  CHECK(table.header.starts_with("time,line0_W,line1_W,mean_seconds,"));
  REQUIRE(table.rows.size() == 3);
  CHECK(table.rows[2][0] - table.rows[0][0] == doctest::Approx(0.4));
  CHECK(table.rows[0][1] > 1);
}

TEST_CASE("stream: bare bytes with no calibration are counts timed from 0") {
  const TempDir dir;
  const std::string wire = dir.write("wire.bin", "\xBC\x2C\x2A\xFF\x7F\x07");
  const Arguments stream = program({"stream", "--device", "ardupower", wire, "--lines", "4,9"});
  const Outcome outcome = run(stream + Arguments{"--events", dir / "events"}, {.environment = {"LC_ALL=de_DE.UTF-8"}});
  CHECK(outcome.out == "time,line4_raw,line9_raw\n0.000000,700,300\n0.000260,127,1023\n");
  check_contains(outcome.err, "nominal rate of 3840 frames/s is assumed");
  check_contains(outcome.err, "--calibration");
  check_contains(outcome.err, "line9 is clipped");
  CHECK(load_events(dir / "events", "summary").at(0).text("clipped") == "1");
  CHECK(load_events(dir / "events", "summary").at(0).text("warnings/clipping") == "1");
  CHECK(run(stream + Arguments{"--rate", "4"}).out.ends_with("\n0.250000,127,1023\n"));
}

TEST_CASE("stream: --every with --duration gives whole intervals of either counts or watts") {
  const TempDir dir;
  std::string wire;
  for (std::uint16_t frame = 0; frame < 100; ++frame) wire += ardupower_frame({&frame, 1});
  const Arguments stream =
      program({"stream", "--device", "ardupower", dir.write("wire.bin", wire), "--rate", "10", "--every", "1s",
               "--duration", "2s", "--calibration", dir.write("table.csv", "line,voltage,slope,offset\n0,2,1,0\n")});
  CHECK(run(stream).out ==
        "time,line0_W,mean_seconds,line0_coverage,line0_estimated\n"
        "0.900000,9.000,1.000000,1,0\n1.900000,29.000,1.000000,1,0\n");
  CHECK(run(stream + Arguments{"--raw", "--sum"}).out ==
        "time,line0_raw,sum_W\n0.900000,4.500,9.000\n1.900000,14.500,29.000\n");
}

TEST_CASE("stream: a terminal shows a status line while rows go to a file" * doctest::test_suite("live")) {
  const SimulatedMeter meter("ardupower", {"--load", "constant:10"});
  const PseudoTerminal terminal = PseudoTerminal::create(9600);
  const UniqueFd screen = open_output(terminal.path, 0);
  REQUIRE(run(meter.stream_to_log({"--duration", "2.5s"}), {.err = screen.get()}).status == 0);
  std::array<std::uint8_t, 4096> bytes{};
  const std::string shown(as_text(Bytes(bytes).first(read_some(terminal.master.get(), bytes, "the terminal"))));
  for (const char* part : {"0:00:02", "frames/s", " W  0 lost\r\x1B[K", "nothing lost\n"}) check_contains(shown, part);
}

TEST_CASE("stream: pandas reads a log with no options" * doctest::test_suite("plain")) {
  const TempDir dir;
  const std::string names = dir.write("names.csv", "line,name\n0,\"CPU, \"\"left\"\"\"\n1,Lüfter\n");
  for (const char* name : {"log.csv", "log.csv.gz"}) {
    REQUIRE(run(program({"stream", "--device", "lmg450", "sim", "--calibration", names, "--count", "5", "--sum", "-o",
                         dir / name}))
                .status == 0);
    const Outcome outcome =
        run({POWERMETER_PYTHON, "-c",
             "import sys, pandas; log = pandas.read_csv(sys.argv[1]);"
             "print(*log.columns, len(log), *set(log.dtypes), log.time.is_monotonic_increasing, sep='|')",
             dir / name});
    CHECK_MESSAGE(outcome.out == "time|CPU, \"left\"_W|Lüfter_W|sum_W|5|float64|True\n", outcome.err);
  }
}

}  // namespace powermeter::test
