// The daemon against real Prometheus, VictoriaMetrics and carbon, which scripts/fetch-servers provides.

#include <cmath>
#include <csignal>
#include <cstring>

#include <fmt/core.h>

#include "drivers/base/host_clock.hpp"
#include "drivers/base/text.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"
#include "tests/support/servers.hpp"

namespace powermeter::test {
namespace {

constexpr std::string_view awkward_name = R"(cpu "0", a=b\.é)";

/// Sixteen lines whose bursts are shorter than any interval here. The first has a name that every format must escape.
struct BurstyMeter : SimulatedMeter {
  BurstyMeter() : SimulatedMeter("ardupower", {"--load", "square:20,35,0.07s"}) {
    std::string table = slurp(calibration());
    dir().write("calibration.csv", table.replace(table.find("line0"), 5, csv_cell(awkward_name)));
  }
};

/// An instant query. `time` is in Unix seconds.
JsonObject query(int port, const std::string& expression, double time) {
  return fetch(loopback_url(port) + "/api/v1/query", {"--get", "--data-urlencode", "query=" + expression, "--data",
                                                      fmt::format("time={:.3f}&nocache=1", time)})
      .json();
}

double query_number(int port, const std::string& expression, double time) {
  const JsonObject answer = query(port, expression, time);
  return answer.has("data/result/0/value/1") ? answer.number("data/result/0/value/1") : NAN;
}

/// The value of each panel's queries, by the panel's title.
std::multimap<std::string, double> ask_dashboard(int port, double time) {
  const JsonObject dashboard = JsonObject::parse(slurp(POWERMETER_SOURCE_DIR "/service/grafana.json"));
  std::multimap<std::string, double> values;
  for (const auto& [path, text] : dashboard.values) {
    if (!path.ends_with("/expr")) continue;
    std::string expression = text;
    for (const auto& [variable, value] :
         {std::pair{"$instance", ".*"}, {"$meter", "m"}, {"$__range", "10s"}, {"$__rate_interval", "10s"}}) {
      while (contains(expression, variable))
        expression.replace(expression.find(variable), std::strlen(variable), value);
    }
    values.emplace(dashboard.text(path.substr(0, path.find("targets")) + "title"),
                   query_number(port, expression, time));
  }
  return values;
}

bool does_documented_alert_fire(int port, double time) {
  const std::string page = slurp(POWERMETER_SOURCE_DIR "/docs/monitoring.md");
  const std::size_t begin = page.find("expr: ") + 6;
  return query(port, page.substr(begin, page.find('\n', begin) - begin), time).has("data/result/0/value/1");
}

}  // namespace

TEST_SUITE_BEGIN("plain");

TEST_CASE("monitoring: Prometheus gets the joules between its scrapes in real time") {
  BurstyMeter meter;
  const ReservedPort dead_sink;
  RunningDaemon daemon(meter, {"--store", meter.dir() / "store", "--graphite", dead_sink.address()});
  const UniqueFd page = open_input(meter.dir().write("metrics", fetch(daemon.url("/metrics")).body));
  const Outcome checked = run({server_program("promtool"), "check", "metrics"}, {.in = page.get()});
  CHECK_MESSAGE(checked.status == 0, checked.err);

  const ReservedPort port;
  const std::string config = fmt::format(
      "scrape_configs:\n  - job_name: powermeter\n    scrape_interval: 1s\n    static_configs:\n"
      "      - targets: ['127.0.0.1:{}']\n",
      daemon.port());
  const Child prometheus({server_program("prometheus"), "--config.file=" + meter.dir().write("prometheus.yml", config),
                          "--storage.tsdb.path=" + meter.dir() / "tsdb", "--web.listen-address=" + port.address()});
  wait_until("Prometheus", [&] { return fetch(loopback_url(port.number()) + "/-/ready").status == 200; });
  const auto scrapes = [&] { return query_number(port.number(), "count_over_time(powermeter_up[1m])", daemon.now()); };
  wait_until("a scrape", [&] { return (sleep_seconds(0.3), scrapes() >= 1); });
  const double first = daemon.now();
  wait_until("more scrapes", [&] { return (sleep_seconds(0.3), scrapes() >= 11); });
  const double last = daemon.now() - 1;

  const auto between = [&](const std::string& expression) {
    return std::pair(query_number(port.number(), expression, first), query_number(port.number(), expression, last));
  };
  const auto [from, to] = between("timestamp(powermeter_up)");
  const auto [joules_before, joules_after] = between("sum(powermeter_energy_joules_total)");
  const JsonObject named = query(port.number(), R"(powermeter_power_watts{line=~"cpu.*"})", last);
  CHECK(named.text("data/result/0/metric/line") == awkward_name);
  CHECK(named.number("data/result/0/value/1") == near(27.5, 0.02));
  const std::multimap<std::string, double> panels = ask_dashboard(port.number(), last);
  CHECK(panels.size() == 10);
  for (const auto& panel : panels) CHECK_MESSAGE(panel.second >= 0, panel.first);
  CHECK(panels.find("Meters down")->second == 0);
  CHECK_FALSE(does_documented_alert_fire(port.number(), last));
  const double truth = joules_between(meter.truth(), from, to);
  MESSAGE("error: ", (joules_after - joules_before) / truth - 1);
  CHECK(joules_after - joules_before == near(truth, 0.001));

  const JsonObject report = report_of({"--prometheus", loopback_url(port.number()), "--from",
                                       fmt::format("{:.3f}", from), "--to", fmt::format("{:.3f}", to)});
  CHECK(report.number("joules") == near(truth, 0.001));
  CHECK(report.number("coverage") == 1);
  CHECK(report.text("lines/0/name") == awkward_name);

  daemon.process().stop(SIGKILL);
  const auto now = [] { return to_seconds(HostClock().now()); };
  wait_until("the alert", [&] { return (sleep_seconds(0.3), does_documented_alert_fire(port.number(), now())); });
  CHECK(ask_dashboard(port.number(), now()).find("Meters down")->second == 1);
}

TEST_CASE("monitoring: VictoriaMetrics gets every joule once across outages of both sides in real time") {
  for (const Arguments& rate : {Arguments{}, Arguments{"--influx-every", "250ms"}}) {
    BurstyMeter meter;
    const VictoriaMetrics server;
    Relay relay(server.port());
    const Arguments options = rate + Arguments{"--store",     meter.dir() / "store",
                                               "--host-name", "node 7",
                                               "--influx",    loopback_url(relay.port()) + "/write"};

    std::optional<RunningDaemon> daemon(std::in_place, meter, options);
    const double from = std::ceil(daemon->now());
    daemon->wait_for_rows(1.3);
    daemon->process().stop(SIGTERM);
    relay.cut();
    const double resumed = daemon.emplace(meter, options).now();
    daemon->wait_for_rows(2);
    CHECK(daemon->metric(R"(push_up{sink="influx"})") == 0);
    daemon->process().stop(SIGKILL);
    relay.restore();
    daemon.emplace(meter, options);
    const double to = std::floor(daemon->wait_for_rows(1));

    const auto stored = [&](double begin, double end) {
      server.flush();
      return query_number(server.port(), fmt::format("sum(sum_over_time(powermeter_joules[{}s]))", end - begin), end);
    };
    wait_until("the points", [&] { return (sleep_seconds(0.2), stored(to, to + 1) > 0); });
    CHECK(stored(from, to) == near(daemon->get("energy?" + window(from, to)).json().number("joules"), 0.001));
    const JsonObject named = query(server.port(), R"(last_over_time(powermeter_watts{line=~"cpu.*"}[1m]))", to);
    CHECK(named.text("data/result/0/metric/line") == R"(cpu "0", a=b_.é)");
    CHECK(named.text("data/result/0/metric/host") == "node 7");
    CHECK(daemon->metric(R"(push_skipped_seconds_total{sink="influx"})") == 0);

    const double begin = std::ceil(resumed * 4) / 4;
    const double truth = joules_between(meter.truth(), begin, begin + 1.5);
    MESSAGE("error: ", stored(begin, begin + 1.5) / truth - 1);
    // At full rate a point holds a whole frame, which the window may cut.
    const double frame_joules = rate.empty() ? 16 * 35 / 490.0 : 0;
    CHECK(stored(begin, begin + 1.5) == near(truth, 0.001 + frame_joules / truth));
  }
}

TEST_CASE("monitoring: carbon gets Diamond's paths and what it has missed in real time") {
  BurstyMeter meter;
  const ReservedPort port;
  const RunningDaemon daemon(meter, {"--store", meter.dir() / "store", "--host-name", "node7", "--graphite",
                                     port.address(), "--graphite-every", "1s"});
  const double from = std::ceil(daemon.now());
  wait_until("a failed push", [&] { return daemon.metric(R"(push_up{sink="graphite"})") == 0; });

  const TempDir& dir = meter.dir();
  dir.write("storage-schemas.conf", "[all]\npattern = .*\nretentions = 1s:10m\n");
  const std::string config = dir.write("carbon.conf", fmt::format(R"([cache]
STORAGE_DIR = {0}
LOCAL_DATA_DIR = {0}/whisper
CONF_DIR = {0}
LINE_RECEIVER_INTERFACE = 127.0.0.1
LINE_RECEIVER_PORT = {1}
PICKLE_RECEIVER_PORT = 0
CACHE_QUERY_INTERFACE = 127.0.0.1
CACHE_QUERY_PORT = 0
ENABLE_TAGS = False
CARBON_METRIC_INTERVAL = 0
)",
                                                                  dir.path(), port.number()));
  const Child carbon({server_program("carbon-cache"), "--config=" + config, "--nodaemon", "start"},
                     {.environment = {"PYTHONPATH=" POWERMETER_SERVERS "/usr/lib/python3/dist-packages",
                                      "GRAPHITE_ROOT=" + dir.path()}});
  const auto joules_in = [&](const std::string& line) {
    const Outcome outcome =
        run({POWERMETER_PYTHON, "-c", R"(
import sys, whisper
begin = int(sys.argv[2])
print(sum(whisper.fetch(sys.argv[1], begin - 1, begin + 2)[1])))",
             fmt::format("{}/whisper/servers/node7/m/{}.wsp", dir.path(), line), fmt::format("{:.0f}", from)});
    return outcome.status == 0 ? std::stod(outcome.out) : NAN;
  };
  wait_until("the points", [&] { return (sleep_seconds(0.5), joules_in("SUM") + joules_in("cpu__0___a_b___") > 0); });
  CHECK(joules_in("cpu__0___a_b___") == near(3 * 27.5, 0.01));
  CHECK(joules_in("SUM") == near(joules_between(meter.truth(), from, from + 3), 0.001));
}

TEST_SUITE_END();

}  // namespace powermeter::test
