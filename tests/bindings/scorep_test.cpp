// The plugin, in a stand-in for Score-P.

#include <cmath>
#include <csignal>
#include <sstream>

#include <fmt/core.h>

#include "bindings/scorep/series.hpp"
#include "bindings/scorep/token.hpp"
#include "drivers/base/text.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"

namespace powermeter::test {
namespace {

struct HostRun {
  Outcome outcome;
  std::map<std::string, Table> metrics;  ///< By name and unit.
  double begin = 0;
  double end = 0;

  [[nodiscard]] std::ptrdiff_t complaints() const { return std::count(outcome.err.begin(), outcome.err.end(), '\n'); }
};

HostRun run_host(const std::string& tokens, const std::string& job, const std::string& role = "serial",
                 const Arguments& environment = {}, const std::string& plugin = "powermeter_plugin") {
  HostRun host{
      run({POWERMETER_SCOREP_HOST, plugin, role, job},
          {.environment = environment + Arguments{"TOKENS=" + tokens, "LD_LIBRARY_PATH=" POWERMETER_LIBRARIES}}),
      {}};
  REQUIRE_MESSAGE(host.outcome.status == 0, host.outcome.out, host.outcome.err);
  std::istringstream lines(host.outcome.out);
  for (std::array<std::string, 4> words; lines >> words[0] >> words[1] >> words[2] >> words[3];)
    host.metrics[words[0] + " " + words[1]].rows.push_back({std::stod(words[2]), std::stod(words[3])});
  host.begin = host.metrics.extract("begin s").mapped().rows[0][0];
  host.end = host.metrics.extract("end s").mapped().rows[0][0];
  host.metrics.erase("spent s");
  return host;
}

/// Each sample stands for the time since the one before.
double joules_of_samples(const Table& metric) {
  double joules = 0;
  for (std::size_t row = 1; row < metric.rows.size(); ++row)
    joules += metric.rows[row][1] * (metric.rows[row][0] - metric.rows[row - 1][0]);
  return joules;
}

double time_of_step(const Table& table, double watts) {
  const auto step = std::find_if(table.rows.begin(), table.rows.end(), [&](const auto& row) { return row[1] > watts; });
  REQUIRE(step != table.rows.end());
  return (*step)[0];
}

}  // namespace

TEST_SUITE_BEGIN("threads");

TEST_CASE("scorep: a step lands on its true tick though the daemon's clock is 2 s off") {
  for (const char* const role : {"serial", "rank0"}) {
    SimulatedMeter meter("ardupower", {"--load", "constant:10"});
    meter.dir().write("skew", "2");
    const RunningDaemon daemon(meter, {},
                               {.environment = {"LD_PRELOAD=" POWERMETER_SHIM, "SHIM_DIR=" + meter.dir().path()}});
    const HostRun host =
        run_host(fmt::format("127.0.0.1:{0}:m:SUM,127.0.0.1:{0}:m:0-1,127.0.0.1:{0}:m:line3:mW", daemon.port()),
                 "sleep 0.4; " + meter.injection("load constant:30") + "; sleep 0.4", role, {},
                 role[0] == 's' ? "powermeter_plugin" : "Diamond_plugin");
    CHECK(host.outcome.err.empty());
    REQUIRE(host.metrics.size() == 4);
    const Table& sum = host.metrics.at("127.0.0.1.m.SUM W");
    CHECK(sum.rows.front()[0] >= host.begin);
    CHECK(sum.rows.back()[0] <= host.end);
    CHECK(sum.rows.back()[0] - sum.rows.front()[0] >= 0.8);

    const double error = time_of_step(host.metrics.at("127.0.0.1.m.1 W"), 20) - time_of_step(meter.truth(), 20);
    MESSAGE("error: ", error);
    CHECK(std::fabs(error) < 1 / 490.0 + 0.001);
    CHECK(joules_of_samples(sum) ==
          near(joules_between(meter.truth(), sum.rows.front()[0], sum.rows.back()[0]), 0.003));
    CHECK(joules_of_samples(host.metrics.at("127.0.0.1.m.line3 mW")) == near(1000 * joules_of_samples(sum) / 16, 0.01));
  }
}

TEST_SUITE_END();

TEST_SUITE_BEGIN("live");

TEST_CASE("scorep: an interval gives fewer samples with the same energy") {
  SimulatedMeter meter("ardupower", {"--load", "square:10,30,0.07s"});
  const RunningDaemon daemon(meter);
  const HostRun host = run_host(fmt::format("127.0.0.1:{}:m:sum", daemon.port()), "sleep 1", "serial",
                                {"POWERMETER_PLUGIN_EVERY=0.25s"});
  const Table& sum = host.metrics.at("127.0.0.1.m.sum W");
  const double seconds = sum.rows.back()[0] - sum.rows.front()[0];
  CHECK(static_cast<double>(sum.rows.size()) <= 4 * seconds + 2);
  CHECK(joules_of_samples(sum) == near(joules_between(meter.truth(), sum.rows.front()[0], sum.rows.back()[0]), 0.002));
}

TEST_CASE("scorep: each fault is one line and the job goes on") {
  const SimulatedMeter meter("lmg450");
  RunningDaemon daemon(meter);
  const ReservedPort closed;
  const std::string place = fmt::format("127.0.0.1:{}:", daemon.port());
  for (const auto& [token, message] : std::vector<std::pair<std::string, std::string>>{
           {"node7", "HOST:PORT:DEVICE:LINES"},
           {place + "m:3-1", "a rising range"},
           {place + "m:1:V", "UNIT is W"},
           {place + "m:0", "the same name"},
           {place + "m:gpu", "gpu"},
           {place + "other:SUM", "no meter 'other'"},
           {closed.address() + ":m:1", "cannot connect"},
       }) {
    const HostRun host = run_host(place + "m:0," + token, "true");
    CHECK_MESSAGE(host.complaints() == 1, host.outcome.err);
    check_contains(host.outcome.err, message);
    CHECK(host.metrics.size() == 1);
  }
  const HostRun other_rank = run_host("node7," + closed.address() + ":m:1", "true", "rank1");
  CHECK(other_rank.complaints() == 0);

  const HostRun stalled =
      run_host(place + "m:SUM," + place + "m:0-3", fmt::format("kill -STOP {}", daemon.process().pid()));
  CHECK_MESSAGE(stalled.complaints() == 1, stalled.outcome.err);
  check_contains(stalled.outcome.err, "no answer came in time");
  CHECK(stalled.metrics.empty());
}

TEST_SUITE_END();

TEST_CASE("scorep: a series is cut to the run and shows its holes") {
  const auto at = [](int millis) { return Time(std::chrono::milliseconds(millis)); };
  scorep::Series series({at(100), at(5000)}, std::chrono::milliseconds(150));
  for (const auto& [from, to, watts] :
       {std::tuple{0, 50, 1.0}, {50, 150, 4.0}, {150, 250, 7.0}, {250, 350, 9.0}, {3000, 3100, 2.0}})
    series.add({{at(from), at(to)}, {}}, watts);
  std::string samples;
  for (const scorep::Series::Sample& sample : series.finish())
    samples += fmt::format("{}:{:.6g} ", sample.time.time_since_epoch().count() / 1000, sample.watts);
  CHECK(samples == "100:6 250:6 350:9 3000:nan 3100:2 5000:nan ");
}

TEST_CASE("scorep: tokens name their metrics") {
  const auto names = [](const char* token) {
    std::string all;
    for (const scorep::Metric& metric : scorep::parse_token(token)) all += metric.name + " " + metric.unit + ";";
    return all;
  };
  CHECK(names(" node7.example:6527:rails:02-3 ") == "node7.example.rails.2 W;node7.example.rails.3 W;");
  CHECK(names("[::1]:6527:Wall 1:gpu-0:kW") == "::1.Wall 1.gpu-0 kW;");
  for (const char* const bad :
       {"", "a:1:m", "a:x:m:0", "a:70000:m:0", "a:1::0", "a:1:m:0-999", "a:1:m:-1", "a:1:m:0:MW", "[::1:1:m:0"})
    CHECK_THROWS_AS(scorep::parse_token(bad), InputError);
}

}  // namespace powermeter::test
