// How `stream` ends: by a signal, or because its output will take no more.

#include <fcntl.h>

#include <csignal>

#include "tests/support/checks.hpp"
#include "tests/support/simulated_meter.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

/// A pipe that a fraction of a second fills.
Pipe small_pipe() {
  Pipe pipe;
  REQUIRE(::fcntl(pipe.write_end.get(), F_SETPIPE_SZ, 4096) > 0);
  return pipe;
}

void check_rows_are_accounted_for(const Table& log, const std::string& events) {
  const JsonObject summary = load_events(events, "summary").at(0);
  CHECK(summary.number("frames") - summary.number("rows_dropped") == log.rows.size());
  double dropped = 0;
  for (const JsonObject& gap : load_events(events, "gap")) dropped += gap.number("rows_dropped");
  CHECK(dropped == summary.number("rows_dropped"));
}

}  // namespace

TEST_SUITE_BEGIN("threads");

TEST_CASE("ending: a signal stops the meter and finishes the log") {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    SimulatedMeter meter("lmg450");
    Child child(meter.stream_to_log({"--strict"}));
    meter.wait_for_more_rows(3);
    CHECK(child.stop(signal).status == 0);
    CHECK(meter.final_state() == "stopped, ASCII, local");
    check_rows_are_accounted_for(Table::load(meter.log()), meter.events());
  }
}

TEST_CASE("ending: a signal is obeyed while the output is blocked") {
  SimulatedMeter meter("ardupower");
  Pipe pipe = small_pipe();
  Child child(meter.stream({"--events", meter.events(), "--buffer", "0.2s"}), {.out = pipe.write_end.get()});
  pipe.write_end.reset();
  wait_until("the start", [&] { return !load_events(meter.events()).empty(); });
  sleep_seconds(1.5);
  CHECK(child.stop(SIGTERM).status == 0);
  CHECK(meter.final_state() == "stopped");
  CHECK(load_events(meter.events(), "summary").at(0).number("rows_dropped") > 300);
  check_rows_are_accounted_for(Table::parse(read_to_end(pipe.read_end.get())), meter.events());
}

TEST_CASE("ending: a slow consumer costs rows but never frames") {
  SimulatedMeter meter("ardupower");
  Pipe pipe = small_pipe();
  Child child(meter.stream({"--events", meter.events(), "--buffer", "0.3s", "--duration", "4s", "--strict"}),
              {.out = pipe.write_end.get()});
  pipe.write_end.reset();
  sleep_seconds(2.8);
  const Table log = Table::parse(read_to_end(pipe.read_end.get()));
  CHECK(child.wait().status == 3);

  const Match match = Match::of(log, meter.truth());
  const JsonObject summary = load_events(meter.events(), "summary").at(0);
  CHECK(match.wrong_row_times.empty());
  CHECK(match.frames_skipped() > 300);
  CHECK(summary.number("rows_dropped") == match.frames_skipped());
  CHECK(summary.number("frames_lost") == 0);
  CHECK(load_events(meter.events(), "gap").at(0).text("cause") == "slow_consumer");
  check_rows_are_accounted_for(log, meter.events());
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("live");

TEST_CASE("ending: SIGHUP is left ignored under nohup") {
  const SimulatedMeter meter("lmg450");
  Child child(Arguments{"nohup"} + meter.stream_to_log());
  meter.wait_for_more_rows(3);
  child.signal(SIGHUP);
  meter.wait_for_more_rows(15);
  CHECK(load_events(meter.events(), "summary").empty());
}

TEST_CASE("ending: head ends it quietly") {
  SimulatedMeter meter("lmg450");
  const Outcome outcome =
      run(Arguments{"bash", "-c", R"(set -o pipefail; "$@" | head -n 3)", "bash"} + meter.stream({"--strict"}));
  CHECK(outcome.status == 0);
  CHECK(outcome.err.empty());
  CHECK(Table::parse(outcome.out).rows.size() == 2);
  CHECK(meter.final_state() == "stopped, ASCII, local");
}

TEST_CASE("ending: a write error stops the meter and leaves whole rows") {
  for (const std::string name : {"log.csv", "log.csv.gz"}) {
    SimulatedMeter meter("ardupower");
    const std::string path = meter.dir() / name;
    const Outcome outcome = run(Arguments{"prlimit", "--fsize=20000"} + meter.stream({"-o", path}));
    CHECK(outcome.status == 1);
    check_contains(outcome.err, "cannot write " + path + ": File too large");
    CHECK(meter.final_state() == "stopped");
    const Outcome text = run({"gzip", "-dcf", path});
    CHECK(text.status == 0);
    check_rows_are_accounted_for(Table::parse(text.out), path + ".events.jsonl");
    check_contains(load_events(path + ".events.jsonl", "summary").at(0).text("error"), "File too large");
  }
}

TEST_CASE("ending: a torn log that there is no room to repair is left as it was") {
  const TempDir dir;
  const Arguments stream =
      program({"stream", "--device", "ardupower", dir.write("wire", ardupower_frames(2000, 16)), "-o", dir / "log.gz"});
  REQUIRE(run(stream).status == 0);
  check_contains(run(stream + Arguments{"--append"}).err, "time must rise");
  CHECK(load_events(dir / "log.gz.events.jsonl").size() == 2);

  const std::string torn = slurp(dir / "log.gz").substr(0, 30000);
  dir.write("log.gz", torn);
  const Outcome outcome =
      run(Arguments{"prlimit", "--fsize=20000"} +
          program({"stream", "--device", "ardupower", "sim", "--raw", "-o", dir / "log.gz", "--append"}));
  CHECK(outcome.status == 1);
  check_contains(outcome.err, "cannot repair");
  CHECK(slurp(dir / "log.gz") == torn);
}

TEST_CASE("ending: a full disk is named whichever file meets it") {
  for (const char* option : {"-o", "--events", "--capture"}) {
    SimulatedMeter meter("lmg450");
    const Outcome outcome = run(meter.stream({option, "/dev/full"}));
    CHECK(outcome.status == 1);
    check_contains(outcome.err, "/dev/full: No space left on device");
    CHECK(meter.final_state() == "stopped, ASCII, local");
  }
}

TEST_SUITE_END();

}  // namespace powermeter::test
