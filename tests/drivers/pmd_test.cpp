#include <csignal>
#include <filesystem>

#include "drivers/make_setup.hpp"
#include "drivers/meters/devices.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/model_bench.hpp"
#include "tests/support/pipeline_run.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

constexpr std::size_t pmd_frame_bytes = 18;

using TimedRow = std::pair<Time, std::vector<double>>;

std::vector<TimedRow> decode_pmd(std::string_view wire, Totals* totals = nullptr) {
  PipelineRun run(setup_from_options({.device = "pmd", .quantities = "V,A"}, {}, {}), 0.0);
  run.feed(wire, [] { return 500; });
  if (totals != nullptr) *totals = run.pipeline.totals();
  std::vector<TimedRow> rows;
  for (std::size_t row = 0; row < run.times.size(); ++row)
    rows.push_back({run.times[row], {&run.values[8 * row], &run.values[8 * row] + 8}});
  return rows;
}

/// With bytes lost every 20 frames or so, each row must be the one that the whole wire has at its time.
void check_losses_give_no_wrong_row(const std::string& whole, std::uint64_t seed) {
  sim::Random random(seed);
  std::string wire = whole.substr(0, 40 * pmd_frame_bytes);
  std::uint64_t faults = 0;
  for (std::size_t at = wire.size(); at + 1000 < whole.size(); ++faults) {
    const std::size_t kept = 300 + random.below(100);
    wire += whole.substr(at, kept);
    at += kept + (faults % 2 == 0 ? 1 : 1 + random.below(200));
  }
  const std::vector<TimedRow> truth = decode_pmd(whole);
  Totals totals;
  const std::vector<TimedRow> rows = decode_pmd(wire, &totals);
  const auto is_true = [&](const TimedRow& row) {
    const auto same_time =
        std::lower_bound(truth.begin(), truth.end(), TimedRow{row.first - std::chrono::microseconds(1), {}});
    return same_time->first <= row.first + std::chrono::microseconds(1) && same_time->second == row.second;
  };
  CHECK(std::count_if(rows.begin(), rows.end(), is_true) == rows.size());
  CHECK(totals.gaps >= faults - 1);
  CHECK(rows.size() >= wire.size() / pmd_frame_bytes - 4 * faults);
}

void check_pmd_recording(const std::string& path, double frames, double joules, double seconds,
                         const std::vector<double>& line_watts) {
  INFO(path);
  const TempDir dir;
  REQUIRE(run(program({"stream", "--device", "pmd", path, "--strict", "-o", dir / "log.csv"})).status == 0);
  const JsonObject report = report_of({dir / "log.csv"});
  CHECK(report.number("lines/0/samples") == frames);
  CHECK(report.number("joules") == near(joules, 2e-4));
  CHECK(report.number("seconds") == near(seconds, 2e-4));
  for (std::size_t line = 0; const double watts : line_watts)
    CHECK(std::fabs(report.number("lines/" + std::to_string(line++) + "/mean_watts") - watts) < 0.0015);

  const std::string wire = slurp(path);
  const std::string start = wire.substr(0, 100 * pmd_frame_bytes);
  for (std::size_t skipped = 1; skipped < pmd_frame_bytes; ++skipped) {
    Totals totals;
    CHECK(decode_pmd(start.substr(skipped), &totals).at(0).second == decode_pmd(start)[1].second);
    CHECK(totals.frames == 99);
    CHECK(totals.gaps == 0);
  }
  for (std::uint64_t seed = 1; seed <= 20; ++seed) check_losses_give_no_wrong_row(wire, seed);
}

}  // namespace

TEST_CASE("pmd: words are signed and shifted and the clock wraps") {
  std::string wire;
  for (const unsigned ticks : {65000U, 66U, 668U}) {
    for (const unsigned word : {ticks, 1600U << 4U, 200U << 4U, 1600U << 4U, 0xFFD0U, 0U, 0U, 1600U << 4U, 0x7FF0U})
      append_little_endian(wire, word, 2);
  }
  Totals totals;
  const std::vector<TimedRow> rows = decode_pmd(wire, &totals);
  REQUIRE(rows.size() == 3);
  CHECK(rows[2].first - rows[0].first == std::chrono::microseconds(410));
  CHECK(rows[1].second[0] == near(12.1088));
  CHECK(rows[1].second[1] == near(9.76));
  CHECK(rows[1].second[3] == near(-0.1464));
  CHECK(totals.gaps == 0);
}

TEST_CASE("pmd: lost bytes give no wrong row") {
  check_losses_give_no_wrong_row(Recording::of(find_device("pmd"), sweep(40000)).wire, 1);
}

TEST_CASE("pmd: a recording gives its frames and joules" * doctest::test_suite("plain")) {
  check_pmd_recording(POWERMETER_SOURCE_DIR "/tests/samples/reference/pmd.bin", 1500, 37.5658, 0.31367,
                      {-0.593, 2.347, 7.622, 110.387});
  const std::string real = POWERMETER_SOURCE_DIR "/../shared/real/pmd-a100/PMD_data.bin";
  if (std::filesystem::exists(real)) check_pmd_recording(real, 47735, 1155.8, 9.976, {0.992, 1.639, 7.042, 106.194});
}

TEST_CASE("pmd: it streams at the rate asked for and is left at its own" * doctest::test_suite("live")) {
  struct Case {
    Arguments simulator;
    Arguments stream;
    double frames_per_second;
  };
  for (const Case& test : {Case{{"--speed", "0.2"}, {}, 957}, Case{{}, {"--baud", "230400"}, 1258},
                           Case{{"--tcp", "127.0.0.1:0"}, {}, 634}}) {
    SimulatedMeter meter("pmd", test.simulator);
    const Outcome outcome = run(meter.stream({"--duration", "0.5s", "--strict"}) + test.stream);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    CHECK(static_cast<double>(Table::parse(outcome.out).rows.size()) == near(test.frames_per_second / 2, 0.05));
    CHECK(meter.final_state() == "stopped at 115200 baud");
  }
  check_contains(run(program({"stream", "--device", "pmd", "sim", "--baud", "9600"})).err, "115200 to 921600 baud");
}

}  // namespace powermeter::test
