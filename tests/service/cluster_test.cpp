// `report` and `check` on a site's time-series server, which is filled with made-up history.

#include <cmath>

#include <fmt/core.h>

#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/servers.hpp"

namespace powermeter::test {
namespace {

/// Each node draws 100 W, and 300 W from 1,000 s to 4,600 s.
double joules_until(double seconds) {
  return 100 * seconds + 200 * std::clamp(seconds - 1000, 0.0, 3600.0);
}

/// Counters began at `since`.
double made_value(std::string_view name, int scrape, double seconds, double since) {
  if (name == "ipmi_watts") return joules_until(seconds + 1) - joules_until(seconds) + (scrape % 2 == 0 ? 0.5 : -0.5);
  return contains(name, "joules") ? joules_until(seconds) - joules_until(since) : seconds - since;
}

/// Two hours in OpenMetrics, or with milliseconds in Prometheus's own format. At 5,000 s, node2 goes down for 600 s and
/// reboots, and node3 misses its scrapes for as long.
std::string made_history(bool in_milliseconds) {
  std::string text;
  for (const std::string_view name :
       {"powermeter_energy_joules_total", "powermeter_measured_seconds_total", "ipmi_watts"}) {
    for (int node = 1; node <= 3; ++node) {
      for (int scrape = 0; scrape < 480; ++scrape) {
        const double seconds = 15 * scrape + 3.217 * node;
        if (node > 1 && seconds > 5000 && seconds < 5600) continue;
        const double value = made_value(name, scrape, seconds, node == 2 && seconds > 5000 ? 5600 : -1000);
        text += fmt::format("{}{{instance=\"node{}.site:6527\",job=\"j\"{}}} {} {:.{}f}\n", name, node,
                            name == "ipmi_watts" ? "" : R"(,meter="m",line="cpu")", value,
                            (log_epoch + seconds) * (in_milliseconds ? 1000 : 1), in_milliseconds ? 0 : 3);
      }
    }
  }
  return text + "# EOF\n";
}

void check_history_at(const std::string& url) {
  const auto report = [&](double from, double to, const Arguments& options = {}) {
    return report_of(Arguments{"--prometheus", url, "--from", fmt::format("{}", log_epoch + from), "--to",
                               fmt::format("{}", log_epoch + to)} +
                     options);
  };
  const JsonObject early = report(500, 4900);
  CHECK(early.number("joules") == near(3 * (joules_until(4900) - joules_until(500)), 1e-6));
  CHECK(early.number("coverage") == 1);
  CHECK(early.list("lines", "name") == Arguments{"node1.site.cpu", "node2.site.cpu", "node3.site.cpu"});

  const JsonObject late = report(4800, 6800);
  CHECK(late.number("lines/1/coverage") == near(0.7, 0.02));
  CHECK(late.number("lines/1/joules") == near(140000, 0.02));
  CHECK(late.number("lines/2/estimated") == near(0.3, 0.05));
  CHECK(late.number("lines/2/joules") == near(200000, 1e-6));
  CHECK(report(500, 4900, {"--query", R"({instance=~"node[12].*"})"}).number("joules") ==
        near(2 * early.number("joules") / 3));

  for (const char* const query : {"ipmi_watts", "sum by (instance) (ipmi_watts)"}) {
    CAPTURE(query);
    CHECK(report(500, 4900, {"--query", query}).number("joules") == near(early.number("joules"), 0.003));
    const JsonObject down = report(4800, 6800, {"--query", query});
    CHECK(down.number("lines/1/coverage") == near(0.7, 0.03));
    CHECK(down.number("lines/0/coverage") == 1);
  }

  const TempDir dir;
  const std::string jobs = dir.write(
      "jobs", fmt::format("JobID|Start|End|NodeList\n7|{:.0f}|{:.0f}|node[1-2]\n", log_epoch + 1000, log_epoch + 4600));
  const JsonObject checked =
      JsonObject::parse(run(program({"check", "--prometheus", url, "--jobs", jobs, "--json", "-"})).out);
  CHECK(checked.number("jobs/0/joules") == near(2 * 300 * 3600, 0.002));
  CHECK(checked.number("jobs/0/measured_nodes") == 2);

  for (const auto& [options, message] : std::vector<std::pair<Arguments, std::string>>{
           {{"--query", "powermeter_energy_joules_total"}, "is a counter"},
           {{"--query", "sum(("}, "answered 4"},
           {{"--query", "absent_watts"}, "has no samples of absent_watts"},
           {{"--node-label", "host"}, "takes one of: "},
           {{"run.csv"}, "either a LOG"},
       }) {
    const Outcome outcome = run(
        program({"report", "--prometheus", url, "--from", "2026-03-01T12:10Z", "--to", "2026-03-01T12:20Z"}) + options);
    CHECK(outcome.status == 2);
    check_contains(outcome.err, message);
  }
}

}  // namespace

TEST_SUITE_BEGIN("plain");

TEST_CASE("cluster: Prometheus gives its history within its limit of samples in real time") {
  const TempDir dir;
  REQUIRE(run({server_program("promtool"), "tsdb", "create-blocks-from", "openmetrics",
               dir.write("history", made_history(false)), dir / "tsdb"})
              .status == 0);
  const ReservedPort port;
  const Child prometheus({server_program("prometheus"), "--config.file=" + dir.write("prometheus.yml", ""),
                          "--storage.tsdb.path=" + dir / "tsdb", "--storage.tsdb.retention.time=100y",
                          "--web.listen-address=" + port.address(), "--query.max-samples=200"});
  wait_until("Prometheus", [&] { return fetch(loopback_url(port.number()) + "/-/ready").status == 200; });
  check_history_at(loopback_url(port.number()));
}

TEST_CASE("cluster: VictoriaMetrics gives its history within its limit of points in real time") {
  const TempDir dir;
  const VictoriaMetrics server({"-search.maxPointsPerTimeseries=50"});
  fetch(server.url() + "/api/v1/import/prometheus", {"--data-binary", "@" + dir.write("history", made_history(true))});
  wait_until("the samples", [&] {
    server.flush();
    return contains(fetch(server.url() + "/api/v1/query?nocache=1&time=1772373000&query=count(ipmi_watts)").body,
                    "\"3\"");
  });
  check_history_at(server.url() + "/");
}

TEST_SUITE_END();

}  // namespace powermeter::test
