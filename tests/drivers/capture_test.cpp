#include <cmath>

#include "tests/support/checks.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

std::string sample(std::string_view name) {
  return std::string(POWERMETER_SOURCE_DIR "/tests/samples/").append(name);
}

}  // namespace

TEST_CASE("capture: a faulty live stream replays byte for byte" * doctest::test_suite("threads")) {
  for (const char* device : {"ardupower", "lmg450"}) {
    const SimulatedMeter meter(device, {"--fault", "lose=31/0.4s", "--fault", "unplug=0.2s@1s"});
    const std::string capture = meter.dir() / "run.capture";
    REQUIRE(run(meter.stream_to_log({"--duration", "2.5s", "--capture", capture, "--lines", "1-3", "--sum"})).status ==
            0);

    const UniqueFd input = open_input(capture);
    const Outcome replay =
        run(program({"stream", "-", "--sum", "--events", meter.dir() / "replay.jsonl"}), {.in = input.get()});
    CHECK(replay.out == slurp(meter.log()));
    const JsonObject live = load_events(meter.events(), "summary").at(0);
    const JsonObject again = load_events(meter.dir() / "replay.jsonl", "summary").at(0);
    CHECK(live.number("resyncs") > 0);
    for (const char* total : {"frames", "frames_lost", "bytes_discarded", "resyncs", "reconnects"}) {
      CHECK(again.text(total) == live.text(total));
    }
  }
}

TEST_CASE("capture: format 1 samples give the rows that were logged with them") {
  for (const std::string name : {"ardupower-1", "ardupower2-1", "lmg450-1", "powersensor3-1", "wattsup-1"}) {
    const Table logged = Table::load(sample(name + ".csv"));
    const Arguments sum(logged.header.ends_with("sum_W") ? 1 : 0, "--sum");
    const Outcome outcome = run(program({"stream", sample(name + ".capture")}) + sum);
    const Table replayed = Table::parse(outcome.out);
    CHECK(replayed.header == logged.header);
    REQUIRE(replayed.rows.size() == logged.rows.size());
    for (std::size_t row = 0; row < logged.rows.size(); ++row) {
      // A better clock may move times a little.
      REQUIRE(std::fabs(replayed.rows[row][0] - logged.rows[row][0]) < 0.001);
      REQUIRE(std::equal(logged.rows[row].begin() + 1, logged.rows[row].end(), replayed.rows[row].begin() + 1));
    }
  }
}

TEST_CASE("capture: format 1 logs and events can be appended to") {
  const TempDir dir;
  const std::string log = dir.write("log.csv", slurp(sample("lmg450-1.csv")));
  const std::string events =
      dir.write("log.csv.events.jsonl", slurp(sample("lmg450-1.events.jsonl")) + R"({"type":"ga)");
  const std::size_t rows = Table::load(log).rows.size();
  // With the samples' own time, or a machine whose clock is behind it would be refused.
  std::string later = slurp(sample("lmg450-1.capture"));
  for (std::size_t at = later.find('\n', later.find('\n') + 1) + 1; at < later.size();) {
    ++later[at + 8];
    at += 13U + static_cast<unsigned char>(later[at + 9]) + 256U * static_cast<unsigned char>(later[at + 10]);
  }
  REQUIRE(run(program({"stream", dir.write("later.capture", later), "-o", log, "--append"})).status == 0);
  CHECK(Table::load(log).rows.size() == 2 * rows);
  CHECK(load_events(events, "start").size() == 2);
  CHECK(load_events(events, "summary").size() == 2);
}

TEST_CASE("capture: a replay can take other lines and another calibration") {
  const TempDir dir;
  const std::string capture = sample("ardupower-1.capture");
  const std::string table = dir.write("table.csv", "line,name,voltage,slope,offset\n5,fan,2,1,0\n");
  const Table counts = Table::parse(run(program({"stream", capture, "--raw"})).out);
  const Table watts = Table::parse(run(program({"stream", capture, "--lines", "fan", "--calibration", table})).out);
  CHECK(counts.header == "time,line0_raw,line1_raw,line5_raw");
  CHECK(watts.header == "time,fan_W");
  CHECK(watts.rows.back()[1] == 2 * counts.rows.back()[3]);
  check_contains(run(program({"stream", capture, "--lines", "2"})).err, "holds only lines 0-1,5");
  check_contains(run(program({"stream", capture, "--device", "lmg450"})).err, "is a capture of --device ardupower");
}

TEST_CASE("capture: a cut or damaged one gives its rows so far and says so") {
  const TempDir dir;
  const std::string whole = slurp(sample("ardupower-1.capture"));
  const Outcome cut = run(program({"stream", dir.write("cut", whole.substr(0, whole.size() / 2))}));
  CHECK(cut.status == 0);
  CHECK(Table::parse(cut.out).rows.size() > 100);
  check_contains(cut.err, "was cut short");

  const Outcome damaged =
      run(program({"stream", dir.write("damaged", whole.substr(0, whole.size() - 13) + std::string(50, '\0'))}));
  CHECK(damaged.status == 2);
  CHECK(Table::parse(damaged.out).rows.size() > 100);
  check_contains(damaged.err, "is damaged at byte");

  check_contains(run(program({"stream", dir.write("future", "powermeter capture 2\n{}\n")})).err,
                 "needs a newer powermeter");
  check_contains(run(program({"stream", dir.write("header", "powermeter capture 1\n{}\n")})).err, "is damaged");
}

}  // namespace powermeter::test
