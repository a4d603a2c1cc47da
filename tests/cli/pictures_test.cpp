// `plot`, `report --html` and `watch`.

#include <csignal>
#include <filesystem>

#include <fmt/core.h>

#include "analysis/render/pictures/timeline.hpp"
#include "drivers/base/text.hpp"
#include "drivers/stream/rows.hpp"
#include "tests/support/browser.hpp"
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

/// Three rounds of eight jobs at once, on two nodes each. The very last leaves a node idle.
std::string write_pictured_rack(const TempDir& dir) {
  constexpr int start = 366 * 86400;
  std::string jobs = "JobID|JobName|User|Start|End|NodeList\n";
  std::string log = "time";
  for (int job = 0; job < 24; ++job) {
    const int from = start + 60 + job / 8 * 2400;
    jobs += fmt::format("{0}|climate|user{0}|{1}|{2}|node[{3}-{4}]\n", job, from, from + 2100, job % 8 * 2 + 1,
                        job % 8 * 2 + 2);
  }
  for (int node = 1; node <= 16; ++node) log += fmt::format(",node{}_W", node);
  for (int second = 5; second <= 7300; second += 5) {
    log += fmt::format("\n{}", start + second);
    const bool is_busy = second > 60 && (second - 61) % 2400 < 2100;
    for (int node = 1; node <= 16; ++node)
      log += fmt::format(",{}", (is_busy && (node < 16 || second < 4800) ? 330 : 90) + (second * node) % 7);
  }
  dir.write("jobs.txt", jobs);
  return dir.write("rack.csv", log + "\n");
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
  for (const char* const shape : {"<img src=x> 0\n", "gap 1\n", "Total 2\n", "<script> 2\n", "a&b 2\n"}) {
    check_contains(parsed.out, shape);
  }
}

TEST_CASE("pictures: a report is legible on a phone and whole on paper in real time" * doctest::test_suite("plain")) {
  const TempDir dir;
  Browser browser;
  const auto show = [&](const Arguments& arguments) {
    const Outcome outcome = run(program(arguments + Arguments{"--html", dir / "page.html"}));
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    browser.open("file://" + dir / "page.html");
    browser.resize(390);
    CHECK(browser.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth") == "true");
    CHECK(std::stod(browser.evaluate("Math.min(...[...document.querySelectorAll('svg text')].filter((text) => "
                                     "text.getBoundingClientRect().width > 0)"
                                     ".map((text) => parseFloat(getComputedStyle(text).fontSize) * "
                                     "Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)))")) >= 10);
    CHECK(browser.evaluate("[...document.querySelectorAll('.table')].every((table) => (table.scrollLeft = 900, "
                           "table.querySelector('tbody th').getBoundingClientRect().left >= 0))") == "true");
    browser.resize(1200);
    const std::string printed = browser.printed_text();
    const std::string figures = browser.texts("td:not(.words)");
    for (const std::string_view figure : split(figures, '|')) check_contains(printed, figure);
  };

  show({"report", write_log_of_markup(dir)});
  CHECK(browser.text("h1").ends_with("<b>.csv"));
  CHECK(browser.text("dd") == "500.00 J");
  CHECK(browser.count("script, img, link, [href], h1 b") == 0);
  CHECK(browser.count(".warning") == 1);
  check_contains(browser.text(".warning"), "1 gap of 10.000 s");
  check_contains(browser.texts("h2"), "Gaps|Markers");
  check_contains(browser.texts("tbody th"), "</title></svg><script>document.title=1</script>");

  show({"report", dir.write("wide.csv", "time,a_line_with_a_name_that_is_far_too_long_for_any_column_W,b_W\n" +
                                            log_rows(0, 99, 1, "13242.2,0.0004"))});
  check_contains(browser.texts("td"), "|13.242 kW|");
  check_contains(browser.texts("td"), "|400.00 µW|");

  show({"check", write_pictured_rack(dir), "--jobs", dir / "jobs.txt", "--zone", "Asia/Tokyo"});
  check_contains(browser.text(".verdict"), "job 23 (user23)");
  CHECK(browser.texts("table tbody tr:first-child .words")
            .starts_with("23|climate|user23|node[15-16]|1971-01-02 10:21:00+09:00|1971-01-02 10:56:00+09:00"));
  CHECK(std::stod(browser.evaluate("document.querySelector('table').getBoundingClientRect().top")) < 900);
  check_contains(browser.texts("svg text[font-weight=bold]"), "job 23 (user23) wastes");
  CHECK_FALSE(contains(browser.texts("svg text"), " more"));
  // The lines, by their energy.
  check_contains(browser.texts("figure:last-of-type svg:first-child text"), "node16|1.6");

  const std::string emmy = POWERMETER_SOURCE_DIR "/../shared/real/emmy/job-1403244.csv";
  if (!std::filesystem::exists(emmy)) return;
  show({"report", emmy});
  check_contains(browser.texts("svg text"), "e0501 used the most, 8.4% above");
  check_contains(browser.texts("svg text"), "e0501|21.368 MJ|e0433|");
}

TEST_CASE("pictures: the format goes by the ending and bad wishes are refused" * doctest::test_suite("plain")) {
  const TempDir dir;
  const std::string log = write_log_of_markup(dir);
  const std::string results = POWERMETER_SOURCE_DIR "/tests/samples/experiment-1.json";
  for (int time = 0; time < 2; ++time) {
    for (const char* const name : {"a.svg", "a.pdf", "a.PNG"})
      CHECK(run(program({"plot", log, "--size", "8.5cmx5cm", "-o", dir / name})).status == 0);
  }
  check_contains(run({"pdfinfo", dir / "a.pdf"}).out, "240.94 x 141.73 pts");
  check_contains(run({"file", dir / "a.PNG"}).out, "PNG image data, 1003 x 590");
  const auto check_refusal = [&](const Arguments& arguments, std::string_view message) {
    const Outcome outcome = run(program({"plot"}) + arguments);
    CHECK(outcome.status == 2);
    check_contains(outcome.err, message);
  };
  check_refusal({log, "-o", dir.write("mine.pdf", "%PDF-1.4 my thesis")}, "--force");
  check_refusal({log, "-o", dir / "a.jpg"}, ".svg, .pdf or .png");
  check_refusal({log, "--size", "8.5x5"}, "8.5cmx5cm");
  check_refusal({log, "--size", "4cmx3cm"}, "needs a height of");
  check_refusal({log, "--x", "n"}, "results of `run`");
  check_refusal({results, "--x", "threads"}, "no parameter 'threads'");
  CHECK_FALSE(contains(run({"ldd", program({})[0]}).out, "cairo"));
}

TEST_CASE("pictures: the paper's page compiles and no text in its figures is under 7 pt in real time" *
          doctest::test_suite("plain")) {
  const TempDir dir;
  const std::string page = slurp(POWERMETER_SOURCE_DIR "/docs/paper.md");
  const auto blocks_of = [&](const std::string& language) {
    std::string text;
    for (std::size_t at = 0; (at = page.find("```" + language + "\n", at)) != std::string::npos;) {
      at += language.size() + 4;
      text += page.substr(at, page.find("```", at) - at);
    }
    return text;
  };
  dir.write("paper.tex", blocks_of("latex"));
  const std::string folder = std::filesystem::path(program({})[0]).parent_path();
  const Outcome outcome = run({"sh", "-ec", "cd $0; PATH=$1:$PATH\n" + blocks_of("sh"), dir.path(), folder});
  REQUIRE_MESSAGE(outcome.status == 0, outcome.out, outcome.err);
  CHECK_FALSE(contains(slurp(dir / "paper.log"), "Overfull"));
  const std::string words = run({"pdftohtml", "-xml", "-zoom", "1", "-stdout", "-i", dir / "paper.pdf"}).out;
  for (const char* const part : {"Energy (J)", "Time (", "Simulated", "Joules"}) check_contains(words, part);
  std::size_t fonts = 0;
  for (const std::string_view row : split(words, '\n')) {
    if (!contains(row, "<fontspec") || !contains(row, "Liberation")) continue;
    ++fonts;
    CHECK(std::stod(std::string(row.substr(row.find("size=\"") + 6))) >= 7);
  }
  CHECK(fonts > 0);
}

TEST_CASE("pictures: a sweep has a curve for each command whatever digits its name holds" *
          doctest::test_suite("live")) {
  const SimulatedMeter meter("lmg450");
  REQUIRE(run(meter.run({"--runs", "2", "--param", "n=1..3", "-c", "sleep 0.{n} # -O2", "-c", "sleep 0.1"})).status ==
          0);
  const std::string svg = run(program({"plot", meter.dir() / "results.json", "--x", "n"})).out;
  check_contains(svg, "<title>sleep 0.{n} # -O2</title>");
  check_contains(svg, "<title>sleep 0.1</title>");
  CHECK_FALSE(contains(svg, "-O{n}"));
  check_contains(svg, "Simulated. Means of 2 runs, with 95% intervals.");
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
