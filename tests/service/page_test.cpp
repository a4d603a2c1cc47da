// The page of the daemon and of `view`, in headless Chromium.

#include <unistd.h>

#include <csignal>
#include <filesystem>

#include <fmt/core.h>

#include "drivers/base/amounts.hpp"
#include "drivers/base/text.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/browser.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"

namespace powermeter::test {
namespace {

class Viewer {
 public:
  explicit Viewer(const Arguments& arguments) : child_(program({"view"}) + arguments) {
    wait_until("the address", [&] { return child_.out().ends_with('\n'); });
  }

  [[nodiscard]] std::string url(const std::string& path = {}) const { return std::string(trim(child_.out())) + path; }
  Child& process() { return child_; }

 private:
  Child child_;
};

/// Gives the first card's window to `report`. Returns that report.
JsonObject check_page_equals_report(Browser& browser, const Arguments& logs) {
  // All at once, since the page may move on.
  const std::string shown = browser.evaluate(
      "['.window', '.joules', '.mean', '.peak', '.coverage'].map((any) => "
      "document.querySelector(any).textContent).join('|')");
  const std::vector<std::string_view> parts = split(shown, '|');
  const std::vector<std::string_view> window = split(parts.at(0), ' ');
  JsonObject report = report_of(logs + Arguments(window.begin(), window.end()));
  CHECK(parts.at(1) == with_unit(report.number("joules"), "J"));
  CHECK(parts.at(2) == with_unit(report.number("mean_watts"), "W"));
  if (report.text("peak_watts") != "null") CHECK(parts.at(3) == with_unit(report.number("peak_watts"), "W"));
  CHECK(std::fabs(std::stod(std::string(parts.at(4))) - 100 * report.number("coverage")) <= 0.1);
  return report;
}

/// Does something, and waits until the page shows another window.
void change_window(Browser& browser, const std::function<void()>& action) {
  const std::string before = browser.text(".window");
  action();
  wait_until("another window", [&] { return browser.text(".window") != before && !browser.text(".window").empty(); });
}

bool fits_its_width(Browser& browser) {
  return browser.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth") == "true";
}

}  // namespace

TEST_SUITE_BEGIN("plain");

TEST_CASE("page: it shows a meter and zooms into its past in real time") {
  const SimulatedMeter meter("lmg450", {"--load", "square:40,90,0.7s", "--noise", "0"});
  const std::string markup = "<img src=x onerror=alert(1)>";
  meter.dir().write("calibration.csv", "line,name\n0," + markup + "\n1,gpu\n");
  const std::string store = meter.dir() / "store";
  RunningDaemon daemon(meter.command("serve") + Arguments{"--name", "<b>m", "--store", store},
                       {.environment = {"POWERMETER_TOKEN=s3cret"}});
  const auto ask = [&](const std::string& route, const Arguments& options = {}) {
    return fetch(daemon.url("/api/v1/meters/%3Cb%3Em" + route), options + Arguments{"--oauth2-bearer", "s3cret"})
        .json();
  };
  const Arguments stored{store};
  const double first_row = ask("").number("first_row");
  ask("/markers", {"--json", R"({"label": "<script>"})"});
  for (const std::string name : {"read", "solve", "write"}) {
    ask("/markers", {"--json", R"({"edge": "begin", "label": ")" + name + "\"}"});
    sleep_seconds(0.7);
    ask("/markers", {"--json", R"({"edge": "end", "label": ""})"});
  }

  Browser browser;
  browser.set_zone("Asia/Kathmandu");
  browser.open(daemon.url("/"));
  browser.wait_for("#login:not([hidden])", "token");
  browser.type("#token", "s3cret");
  browser.click("#login button");
  browser.wait_for(".events summary", "3 sections, 1 marker and 0 gaps");
  CHECK(browser.text("h2") == "<b>m");
  CHECK(browser.text("tbody td") == markup);
  CHECK(browser.texts("svg .label") == "read|solve|write|<script>");
  CHECK(browser.count("svg .section") == 3);
  CHECK(browser.count("main img, main b, main script") == 0);

  browser.click("[data-seconds='600']");
  browser.wait_for(".length", "600.00 s");
  browser.wait_for(".problems", "There are rows only from");
  browser.click("#typed button");
  browser.wait_for("#live[aria-pressed=false]", "Live");
  sleep_seconds(1.5);
  CHECK(check_page_equals_report(browser, stored).number("coverage") < 0.2);

  browser.click(".events tr:nth-child(3) a");
  browser.wait_for(".coverage", "100%");
  change_window(browser, [&] { browser.drag("svg", -100, 100); });
  CHECK(check_page_equals_report(browser, stored).number("seconds") < 0.4);
  CHECK(browser.texts("svg .label") == "solve");

  browser.click("#live");
  browser.wait_for("#live[aria-pressed=true]", "Live");
  browser.wait_for(".length", "60.000 s");
  const std::string selected =
      browser.evaluate("(getSelection().selectAllChildren(document.querySelector('.lines')), getSelection())");
  browser.wait_for(".held:not([hidden])", "Held");
  CHECK(browser.evaluate("getSelection()") == selected);
  browser.evaluate("getSelection().removeAllRanges()");

  meter.inject("unplug=4s");
  browser.wait_for(".lost.flawed", "so far");
  CHECK(browser.text(".state") == "down");
  browser.wait_for(".health", "1 reconnection");
  browser.wait_for(".events", "frames lost");
  CHECK(browser.count("svg .gap") == 2);
  browser.open(daemon.url(fmt::format("/#from={:.3f}&to={:.3f}", first_row + 0.5, first_row + 1.5)));
  browser.wait_for(".length", "1.0000 s");
  CHECK(browser.count("svg .gap") == 0);

  CHECK(browser.evaluate(
            "[...new Set(performance.getEntriesByType('resource').map((any) => new URL(any.name).origin))]") ==
        daemon.url(""));
  // One that hangs, and so refuses nothing.
  daemon.process().signal(SIGSTOP);
  browser.wait_for("#alerts", "The daemon does not answer");
  CHECK(browser.text(".state") == "unknown");
  daemon.process().signal(SIGCONT);
  CHECK(daemon.process().stop(SIGTERM).status == 0);
}

TEST_CASE("page: a slow meter holds up no other and a renamed line keeps the total in real time") {
  const SimulatedMeter fast("lmg450", {"--load", "constant:3000", "--noise", "0"});
  const SimulatedMeter slow("lmg450");
  const TempDir dir;
  const std::string port = dir / std::string(120, 'p');
  std::filesystem::create_symlink(fast.port(), port);
  const auto serve = [&](const std::string& names) {
    const std::string configuration =
        fmt::format("[a]\ndevice = lmg450\nport = {}\ncalibration = {}\n[b]\ndevice = lmg450\nport = {}\ncycle = 10\n",
                    port, dir.write("names.csv", "line,name\n" + names), slow.port());
    return program({"serve", "--config", dir.write("meters.ini", configuration), "--store", dir / "store"});
  };
  {
    RunningDaemon before(serve("0,w\n1,x\n2,y\n3,old\n"));
    before.wait_for_rows(1, "a");
    before.process().stop(SIGTERM);
    sleep_seconds(1.2);
  }
  const RunningDaemon daemon(serve("0,w\n1,x\n2,y\n3,new\n"));
  daemon.wait_for_rows(1, "a");
  Browser browser;
  browser.resize(390);
  browser.open(daemon.url("/"));
  browser.wait_for(".now", "12.000 kW");
  CHECK(browser.texts("section:first-child .lines td:first-child") == "w|x|y|new|old");
  CHECK(std::stod(browser.text(".mean")) > 11.5);
  CHECK(browser.evaluate("document.querySelector('.trace.total').getAttribute('d').split('M').length") == "3");
  check_contains(browser.texts("section:first-child .watts"), "|10 kW|15 kW|");
  CHECK(fits_its_width(browser));
  // No request of the page waits for the slow meter's next row.
  for (int update = 0; update < 4; ++update) change_window(browser, [] {});
  CHECK(std::stod(browser.evaluate(
            "Math.max(...performance.getEntriesByType('resource').map((any) => any.duration))")) < 5000);
}

TEST_CASE("page: view shows a log and its figures are those of report in real time") {
  const TempDir dir;
  dir.write("job.csv.events.jsonl", marker_event(2, "solve", "begin") + marker_event(9, "", "end"));
  const std::string log = dir.write("job.csv", "time,cpu_W,fan_W,dead_W\n" + log_rows(0, 10, 0.1, "12000,0.004,") +
                                                   log_rows(20, 30, 0.1, "30,0.002,"));
  Viewer viewer({log});
  Browser browser;
  browser.open(viewer.url());
  browser.wait_for(".events summary", "1 section, 0 markers and 1 gap");
  check_page_equals_report(browser, {log});
  CHECK(browser.texts(".lines tr:nth-child(2) td") == "fan|60.000 mJ|3.0000 mW|–");
  browser.wait_for(".problems", "no values on dead");
  CHECK(browser.count(".trace.total[d*=H]") == 1);

  browser.type("svg", "\uE011\uE014\uE014");  // Home, and right twice.
  check_contains(browser.text(".readout"), ":00.600: 12.000 kW; cpu 12.000 kW; fan 4.0000 mW");
  browser.drag("svg", 0, 0, "touch");
  check_contains(browser.text(".readout"), "no data");

  const auto type_window = [&](const std::string& from, const std::string& to) {
    browser.evaluate("document.querySelectorAll('#typed input').forEach((input) => input.value = '')");
    browser.type("#from", from);
    browser.type("#to", to + "\uE007");
  };
  type_window("yesterday", "5");
  browser.wait_for("#mistake", "Write a time as");
  change_window(browser, [&] { type_window("2026-03-01 13:00:03.25+01:00", "1772366422"); });
  CHECK(check_page_equals_report(browser, {log}).number("seconds") == 18.75);
  change_window(browser, [&] { browser.drag("svg", -250, 100); });
  check_page_equals_report(browser, {log});
  check_contains(browser.printed_text(), browser.text(".joules"));
  browser.resize(390);
  CHECK(fits_its_width(browser));

  CHECK(viewer.process().stop(SIGINT).status == 0);
  browser.wait_for("#alerts", "does not answer");
}

TEST_CASE("view: any window has the figures of report in real time") {
  const TempDir dir;
  sim::Random random(19);
  std::string rows = "time,a_W,b_W\n";
  double time = 1.7e9;
  for (int row = 0; row < 30000; ++row) {
    time += random.between(0, 1) < 0.0005 ? 3 : random.between(0, 1) < 0.01 ? 0.03 : 0.01;
    rows += fmt::format("{:.6f},{:.3f},{}\n", time, random.between(20, 90), random.between(0, 1) < 0.02 ? "" : "7.5");
  }
  const std::string log = dir.write("log.csv", rows);
  const Viewer viewer(
      {log, dir.write("other.csv", "time,c_W\n" + log_rows(1.7e9, 1.7e9 + 5, 1, "1")), "--inside", "other=log"});
  for (int round = 0; round < 12; ++round) {
    const double from = random.between(1.7e9 - 20, time - 10);
    const double to = std::max(from, 1.7e9) + random.between(4, round < 6 ? 8 : 300);
    const JsonObject shown = fetch(viewer.url("api/v1/meters/log/energy?" + window(from, to))).json();
    const JsonObject report =
        report_of({log, "--from", fmt::format("{:.6f}", from), "--to", fmt::format("{:.6f}", to)});
    for (const char* const key :
         {"joules", "mean_watts", "coverage", "estimated", "lines/0/peak_watts", "lines/1/joules"})
      CHECK(shown.number(key) == near(report.number(key)).scale(1));
    const JsonObject outline = fetch(viewer.url("api/v1/meters/log/outline?points=20&" + window(from, to))).json();
    double joules = 0;
    for (std::size_t at = 0; at < outline.list("pieces", "from").size(); ++at) {
      const std::string piece = fmt::format("pieces/{}/", at);
      joules += outline.number(piece + "mean_watts") * (outline.number(piece + "to") - outline.number(piece + "from"));
    }
    CHECK(joules == near(report.number("joules"), 1e-4));
  }
  CHECK(fetch(viewer.url("api/v1/meters/other/energy")).json().number("joules") == near(5));
}

TEST_CASE("view: it serves only its own user on this machine in real time") {
  const TempDir dir;
  const std::string log = dir.write("log.csv", "time,a_W\n" + log_rows(0, 5, 1, "1"));
  check_contains(run(program({"view", log, "--http", "0.0.0.0:0"})).err, "only for this machine");
  check_contains(run(program({"view", dir / "none.csv"})).err, "none.csv");
  const Viewer viewer({log});
  CHECK(fetch(viewer.url("api/v1/meters")).status == 200);
  CHECK(fetch(viewer.url("api/v1/meters"), {"--header", "Host: other.example"}).status == 403);
  if (::geteuid() != 0) return;
  const Outcome other = run({"setpriv", "--reuid=65534", "--clear-groups", "curl", "--silent", "--noproxy", "*",
                             viewer.url("api/v1/meters")});
  check_contains(other.out, "only the user who started");
}

TEST_SUITE_END();

}  // namespace powermeter::test
