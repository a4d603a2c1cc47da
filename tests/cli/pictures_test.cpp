// `plot`, `report --html` and `watch`.

#include <csignal>

#include "analysis/render/timeline.hpp"
#include "drivers/stream/rows.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {
namespace {

/// A log with a hole, a section and a marker, in which every name is markup.
std::string write_log_of_markup(const TempDir& dir) {
  dir.write("<b>.csv.events.jsonl", marker_event(1, "<img src=x>", "begin") + marker_event(9, "", "end") +
                                        marker_event(5, "</title></svg><script>document.title=1</script>"));
  return dir.write("<b>.csv", "time,<script>_W,a&b_W\n" + log_rows(0, 10, 0.1, "10,5") + log_rows(20, 30, 0.1, "30,5"));
}

}  // namespace

TEST_CASE("pictures: thinning keeps every peak") {
  PlotTrace trace(1, all_time);
  Slices slices(1, 1);
  std::vector<double> spikes;
  for (int row = 1; row <= 200000; ++row) {
    const Time time{std::chrono::milliseconds(row)};
    const double watts = row % 997 != 0 ? 0.5 : spikes.emplace_back(row % 2 == 0 ? row : -row);
    slices.add({{time - std::chrono::milliseconds(1), time}, {&watts, 1}});
  }
  trace.add(slices);
  const std::vector<PlotTrace::Point> points = trace.strokes(0).at(0);
  CHECK(points.size() <= 2049);
  std::vector<double> drawn;
  for (const PlotTrace::Point& point : points) {
    if (point.watts != 0.5) drawn.push_back(point.watts);
  }
  CHECK(drawn == spikes);
}

TEST_CASE("pictures: a plot is well-formed and draws no line across a hole") {
  const TempDir dir;
  REQUIRE(run(program({"plot", write_log_of_markup(dir), "-o", dir / "plot.svg"})).status == 0);
  const Outcome parsed = run({POWERMETER_PYTHON, "-c", R"(
import sys, xml.etree.ElementTree as tree
for shape in tree.parse(sys.argv[1]).getroot():
    for title in shape:
        print(title.text, shape.get("d", "").count("M")))",
                              dir / "plot.svg"});
  REQUIRE_MESSAGE(parsed.status == 0, parsed.err);
  for (const char* const shape : {"<img src=x> 0\n", "gap 0\n", "Total 2\n", "<script> 2\n", "a&b 2\n"}) {
    check_contains(parsed.out, shape);
  }
}

TEST_CASE("pictures: in a browser the names in a report are text in real time" * doctest::test_suite("plain")) {
  if (run({"sh", "-c", "command -v chromium"}).status != 0) {
    MESSAGE("SKIPPED: there is no chromium");
    return;
  }
  const TempDir dir;
  REQUIRE(run(program({"report", write_log_of_markup(dir), "--html", dir / "report.html"})).status == 0);
  const Outcome browser = run({"chromium", "--headless", "--no-sandbox", "--disable-gpu",
                               "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
                               "--user-data-dir=" + dir / "profile", "--dump-dom", "file://" + dir / "report.html"});
  REQUIRE_MESSAGE(browser.status == 0, browser.err);
  const std::string& page = browser.out;
  check_contains(page, "<tr><th>&lt;script&gt;</th><td>400.000</td>");
  check_contains(page, "&lt;script&gt;</text>");
  check_contains(page, "&lt;b&gt;.csv</h1>");
  check_contains(page, "<h2>Percentiles</h2>");
  for (const char* const markup : {"<script", "<img", "<b>", "<link", "href="}) CHECK_FALSE(contains(page, markup));
}

TEST_CASE("pictures: watch shows a bar and a sparkline for each line" * doctest::test_suite("threads")) {
  const SimulatedMeter meter("lmg450", {"--load", "constant:40", "--noise", "0"});
  const Outcome outcome = run(
      program({"watch", "--device", "lmg450", meter.port(), "--lines", "0-1", "--every", "0.2s", "--duration", "1s"}),
      {.environment = {"LC_ALL=C.UTF-8"}});
  CHECK(outcome.status == 0);
  check_contains(outcome.out, "line1     40.00     40.00 |█████████████████| ████");
  check_contains(outcome.out, "Total     80.00     80.00 |");
  CHECK_FALSE(contains(outcome.out, "\x1B"));

  Child watch(program({"watch", "--device", "lmg450", meter.port(), "--lines", "0", "--every", "0.1s"}));
  wait_until("a view", [&] { return contains(watch.out(), "40.00"); });
  meter.inject("unplug=60s");
  wait_until("the outage", [&] { return contains(watch.out(), "NO DATA"); });
  check_contains(watch.stop(SIGTERM).out, "line0         -     40.00 |   ");
}

}  // namespace powermeter::test
