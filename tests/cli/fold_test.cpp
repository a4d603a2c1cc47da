// `fold`, and logs that it has written.

#include <cmath>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/made_jobs.hpp"

namespace powermeter::test {
namespace {

std::string fold(const TempDir& dir, const Arguments& arguments) {
  const Outcome outcome = run(program({"fold", "--force", "-o", dir / "folded.csv"}) + arguments);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return dir / "folded.csv";
}

}  // namespace

TEST_CASE("fold: a simulated hour shrinks to under a tenth with the same joules" * doctest::test_suite("plain")) {
  const TempDir dir;
  const std::string log = dir.write("hour.csv", hpc_log(4, 0.02, 0.17));
  const std::string folded = fold(dir, {log});
  CHECK(Table::load(folded).rows.size() < 180000 / 10);
  CHECK(report_of({folded}).number("joules") == near(report_of({log}).number("joules"), 1e-8));
}

TEST_CASE("fold: noise does not chatter and a spike stays") {
  const TempDir dir;
  sim::Random random(2);
  const std::string log = dir.write(
      "noisy.csv", "time,a_W,flat_W\n" + log_rows(0, 300, 0.1, [&](double now) {
                     const double watts = std::fabs(now - 50) < 0.01 ? 180 : now <= 100 ? 100 : now <= 200 ? 140 : 20;
                     return fmt::format("{:.3f},{:.3f}", watts + random.noise(), 5 + random.noise());
                   }));
  for (const Arguments& options : {Arguments{}, Arguments{"--band-watts", "20"}}) {
    const Table folded = Table::load(fold(dir, options + Arguments{log}));
    CHECK(folded.header ==
          "time,folded_seconds,folded_rows,a_W,flat_W,a_coverage,a_estimated,flat_coverage,flat_estimated");
    std::vector<double> rows;
    for (const std::vector<double>& row : folded.rows) rows.push_back(row[2]);
    CHECK(rows == std::vector<double>{499, 1, 500, 1000, 1000});
  }
}

TEST_CASE("fold: an outlier does not widen the bands") {
  const TempDir dir;
  const std::string log =
      dir.write("log.csv", "time,a_W\n" + log_rows(0, 3000, 1, [](double now) {
                             return std::to_string(now == 2500 ? 9000 : now <= 1000 ? 200 : now <= 2000 ? 250 : 350);
                           }));
  std::string text = slurp(fold(dir, {log}));
  CHECK(Table::parse(text).rows.size() == 5);
  text.pop_back();
  CHECK(report_of({dir.write("unended.csv", text)}).number("joules") == near(report_of({log}).number("joules")));
}

TEST_CASE("fold: holes and gaps and missing values and sections keep their figures") {
  sim::Random random(5);
  for (int round = 0; round < 4; ++round) {
    const TempDir dir;
    std::string text = "time,a_W,b_W\n";
    std::size_t missing = 0;
    for (int row = 0, tenths = 0; row < 3000; ++row) {
      tenths += random.below(100) == 0 ? 2 + static_cast<int>(random.below(20)) : 1;
      if (random.below(60) == 0) missing = random.below(20);
      text += fmt::format("{:.6f},{},{}\n", log_epoch + tenths / 10.0, row / 200 % 3 * 40 + 10,
                          missing > 0 && missing-- > 0 ? "" : std::to_string(row / 70 % 2 * 30 + 5));
    }
    const std::string log = dir.write("log.csv", text);
    dir.write("log.csv.events.jsonl", marker_event(20.03, "s", "begin") + marker_event(50, "here") +
                                          marker_event(170.57, "", "end") +
                                          R"({"type":"gap","time":1772366430,"seconds":0.2,"frames_lost":7})"
                                          "\n");
    const JsonObject before = report_of({log});
    const JsonObject after = report_of({fold(dir, {log})});
    for (const char* const figure : {"seconds", "lines/0/joules", "lines/1/joules", "lines/0/coverage",
                                     "lines/1/coverage", "sections/0/joules", "frames_lost"})
      CHECK_MESSAGE(after.number(figure) == near(before.number(figure), 1e-4), std::string(figure));
    CHECK(after.list("markers", "label") == Arguments{"here"});
    const Arguments part{"--from", "2026-03-01T12:01:00.03Z", "--to", "2026-03-01T12:02:00Z"};
    CHECK(report_of(part + Arguments{fold(dir, part + Arguments{log})}).number("joules") ==
          near(report_of(part + Arguments{log}).number("joules"), 1e-4));
  }
}

TEST_CASE("fold: a log of format 1 is read and a broken one is refused") {
  const std::string sample = POWERMETER_SOURCE_DIR "/tests/samples/folded-1.csv";
  const JsonObject report = report_of({sample});
  CHECK(report.number("lines/0/joules") == near(10 + 994.95 + 100 + 10));
  CHECK(report.number("lines/1/joules") == near(2020));
  check_contains(report.text("warnings/0"), "is folded");

  const TempDir dir;
  for (const auto& [row, message] : {std::pair{"20,15,10,5\n", "begins before the row before it ends"},
                                     {"20,10,0,5\n", "needs folded_rows"},
                                     {"20,,3,5\n", "needs folded_seconds"}})
    check_contains(
        run(program({"report",
                     dir.write("bad.csv", std::string("time,folded_seconds,folded_rows,a_W\n10,10,10,5\n") + row)}))
            .err,
        message);
}

TEST_CASE("fold: stored logs with shares keep their joules and coverage") {
  const JsonObject folded = report_of({POWERMETER_SOURCE_DIR "/tests/samples/folded-with-shares.csv"});
  CHECK(folded.number("joules") == near(5200));
  CHECK(folded.number("coverage") == near(0.98));
  const JsonObject means = report_of({POWERMETER_SOURCE_DIR "/tests/samples/means-with-shares.csv"});
  CHECK(means.number("joules") == near(320));
  CHECK(means.number("estimated") == near(0.450161 / 4));
}

TEST_CASE("fold: it replaces nothing unasked and leaves nothing half done") {
  const TempDir dir;
  const std::string log = dir.write("log.csv", "time,a_W\n" + log_rows(0, 10, 0.1, "5"));
  CHECK(run(program({"fold", log, "-o", log, "--force"})).status == 2);
  CHECK(run(program({"fold", log, "-o", dir.write("other.csv", "mine")})).status == 2);
  CHECK(run(program({"fold", dir.write("bad.csv", slurp(log) + "1,x\n"), "--band-watts", "1", "-o", dir / "other.csv",
                     "--force"}))
            .status == 2);
  CHECK(slurp(dir / "other.csv") == "mine");
  CHECK(list_directory(dir.path()).size() == 3);
  CHECK(run(program({"fold", log, "-o", dir / "small.csv.zst"})).status == 0);
  CHECK(report_of({dir / "small.csv.zst"}).number("joules") == near(50));
}

}  // namespace powermeter::test
