// Whichever way the same rows are added up, the joules, the coverage and the mean are the same.

#include <poll.h>
#include <sys/socket.h>

#include <csignal>
#include <mutex>
#include <regex>
#include <sstream>

#include <fmt/format.h>

#include "drivers/base/directory.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/description.hpp"
#include "service/store/history.hpp"
#include "tests/service/pmlib_client.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::test {
namespace {

/// Takes InfluxDB's line protocol. As there, a point replaces one of the same series and time.
class InfluxServer {
 public:
  InfluxServer() {
    ::listen(port_.fd(), 4);
    thread_ = std::jthread([this](const std::stop_token& stop) {
      for (pollfd wait{port_.fd(), POLLIN, 0}; !stop.stop_requested();) {
        if (::poll(&wait, 1, 100) == 1) serve(Socket(UniqueFd(::accept4(port_.fd(), nullptr, nullptr, SOCK_CLOEXEC))));
      }
    });
  }

  [[nodiscard]] std::string url() const { return loopback_url(port_.number()) + "/write"; }

  [[nodiscard]] double joules() {
    const std::lock_guard lock(mutex_);
    double sum = 0;
    for (const auto& [point, joules] : joules_) sum += joules;
    return sum;
  }

 private:
  void serve(const Socket& client) {
    std::string head;
    for (std::string byte; !head.ends_with("\r\n\r\n"); head += byte) {
      if ((byte = client.receive(1)).empty()) return;
    }
    std::istringstream points(client.receive(std::stoul(head.substr(to_lower(head).find("content-length:") + 15))));
    const std::lock_guard lock(mutex_);
    for (std::string series, fields, time; points >> series >> fields >> time;)
      joules_[series + time] = std::stod(fields.substr(fields.find("joules=") + 7));
    client.send("HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n");
  }

  ReservedPort port_;
  std::mutex mutex_;
  std::map<std::string, double> joules_;
  std::jthread thread_;
};

Arguments logs_in(const std::string& folder) {
  Arguments paths;
  for (const std::filesystem::path& path : list_directory(folder)) {
    if (path.extension() == ".csv") paths.push_back(path);
  }
  return paths;
}

struct Expected {
  double joules = 0;
  double coverage = 1;
  double mean_watts = 0;

  static Expected of(const JsonObject& json, const std::string& path = {}) {
    return {json.number(path + "joules"), json.number(path + "coverage"), json.number(path + "mean_watts")};
  }

  void check(std::string_view route, const JsonObject& json, const std::string& path = {}, double share = 1e-6) const {
    INFO(route);
    CHECK(json.number(path + "joules") == near(joules, share));
    CHECK(std::fabs(json.number(path + "coverage") - coverage) <= share);
    CHECK(json.number(path + "mean_watts") == near(mean_watts, share));
  }
};

/// A store of three runs of a daemon, each at its own rate, with holes, gaps and empty cells. The first of its lines is
/// never empty, so the total counts whenever that does.
class MadeStore {
 public:
  MadeStore(std::uint64_t seed, bool renames) : random_(seed) {
    const EventSink fail = [](const Event& event) { throw std::runtime_error(event.message); };
    service::History history(std::make_unique<service::Store>(dir / "m", "port", service::SegmentLimits{}, fail), 0);
    for (std::size_t run = 0; run < 3; ++run) {
      Setup setup = setup_of("lmg450", 3);
      const bool is_renamed = renames && run == 2;
      if (is_renamed) setup.lines[2].name = "renamed";
      const double period = std::array{0.05, 0.1, 0.5, 2.0}[random_.below(4)];
      const auto schema = std::make_shared<Schema>(powermeter::schema_of(setup, period));
      if (run > 0) now_ += to_micros(random_.between(0, 3));
      for (int batch = 0; batch < 60; ++batch) history.add(schema, make_rows(period, is_renamed).view(3));
    }
    history.close();
    dir.write("m/influx.position", std::to_string(to_micros(first() - 10).count()));
  }

  [[nodiscard]] double first() const { return table.rows.front()[0]; }
  [[nodiscard]] double last() const { return table.rows.back()[0]; }
  [[nodiscard]] double any_time(double from, double to) { return std::round(random_.between(from, to) * 1e3) / 1e3; }

  [[nodiscard]] Arguments logs() const { return logs_in(dir / "m"); }

  /// By the rule as the tests have it. The coverage of a line that is renamed is left to the other routes to agree on.
  [[nodiscard]] Expected expected(double from, double to) const {
    const RuleSums full = sums_between(table, 1, from, to);
    Expected figures{joules_between(table, from, to)};
    for (std::size_t column = 1; column <= 3; ++column)
      figures.coverage =
          std::min(figures.coverage, sums_between(table, column, from, to).measured_seconds / (to - from));
    figures.mean_watts = figures.joules / (full.measured_seconds + full.estimated_seconds);
    return figures;
  }

  TempDir dir;
  Table table;  ///< With a fourth line, for the third once it is renamed.

 private:
  Rows make_rows(double period, bool is_renamed) {
    Rows rows;
    for (std::size_t left = 1 + random_.below(12); left > 0; --left) {
      const double periods = random_.below(60) == 0 ? static_cast<double>(2 + random_.below(40)) : 1;
      rows.times.push_back(now_ += to_micros(period * (periods + random_.between(-0.02, 0.02))));
      std::vector<double>& row = table.rows.emplace_back(5, std::nan(""));
      row[0] = seconds_between({}, now_);
      for (std::size_t line = 0; line < 3; ++line) {
        if (line > 0 && random_.below(50) == 0)
          empty_rows_.at(line) = 1 + random_.below(random_.below(2) == 0 ? 3 : 40);
        const bool is_empty = empty_rows_.at(line) > 0;
        empty_rows_.at(line) -= is_empty ? 1 : 0;
        const double watts =
            20 * static_cast<double>(table.rows.size() / 50 % 4) + static_cast<double>(random_.below(80)) / 8;
        rows.values.push_back(row[line == 2 && is_renamed ? 4 : line + 1] = is_empty ? std::nan("") : watts);
      }
    }
    return rows;
  }

  sim::Random random_;
  Time now_ = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()) - std::chrono::hours(3);
  std::array<std::size_t, 3> empty_rows_{};
};

Arguments limits(double from, double to) {
  return {"--from", fmt::format("{:.6f}", from), "--to", fmt::format("{:.6f}", to)};
}

JsonObject report_through_pipe(const std::string& log, const Arguments& options) {
  return JsonObject::parse(run(Arguments{"sh", "-c", R"(log=$1; shift; cat "$log" | "$@")", "sh", log} +
                               program({"report", "-", "--json", "-"}) + options)
                               .out);
}

/// Seeded watts with empty cells, between two stretches of none, so that the edges of a window do not matter.
std::string made_load(sim::Random& random) {
  std::size_t empty_rows = 0;
  return "time,a_W,b_W\n" + log_rows(0, 2, 0.05, "0,0") +
         log_rows(2, 10, 0.05,
                  [&](double time) {
                    if (random.below(30) == 0 && time < 8) empty_rows = 1 + random.below(30);
                    const bool is_empty = empty_rows > 0;
                    empty_rows -= is_empty ? 1 : 0;
                    return fmt::format("{},{}", random.below(100), is_empty ? "" : std::to_string(random.below(100)));
                  }) +
         log_rows(10, 200, 0.05, "0,0");
}

/// The joules of the plugin's samples of each line. Those of a hole are NaN.
double joules_in_trace(const std::string& text) {
  std::istringstream samples(text);
  std::map<std::string, double> last_times;
  double joules = 0;
  for (std::string name, unit, time, watts; samples >> name >> unit >> time >> watts;) {
    const double before = std::exchange(last_times.emplace(name, std::stod(time)).first->second, std::stod(time));
    if (unit == "W" && !std::isnan(std::stod(watts))) joules += std::stod(watts) * (std::stod(time) - before);
  }
  return joules;
}

}  // namespace

TEST_CASE("routes: stored rows give the same figures on every route" * doctest::test_suite("live")) {
  for (std::uint64_t seed = 1; seed <= static_cast<std::uint64_t>(sweep(20)); ++seed) {
    CAPTURE(seed);
    const bool renames = seed % 2 == 0;
    MadeStore store(seed, renames);
    const TempDir dir;
    InfluxServer influx;
    RunningDaemon daemon(program({"serve", "--device", "lmg450", dir / "absent", "--name", "m", "--store",
                                  store.dir.path(), "--influx", influx.url(), "--influx-every", "3s"}));
    const double third = (store.last() - store.first()) / 3;
    // A log that begins after a hole cannot say which lines were columns in it.
    const double from =
        renames ? store.table.rows.at(seed + 10)[0] - 0.01 : store.any_time(store.first(), store.first() + third);
    const double to = store.any_time(store.last() - (renames ? 1 : third), store.last());

    Expected expected = store.expected(from, to);
    const JsonObject files = report_of(store.logs() + limits(from, to));
    if (renames) {
      CHECK(files.number("coverage") > 0.3);
      expected.coverage = files.number("coverage");
    }
    expected.check("the store's files", files);
    expected.check("report URL", report_of(Arguments{daemon.url()} + limits(from, to)));
    expected.check("/energy", daemon.get("energy?" + window(from, to)).json());
    sleep_seconds(3);
    expected.check("/energy, from the index", daemon.get("energy?" + window(from, to)).json());

    const std::string means = dir.write("means.csv", daemon.get("samples?every=7s&" + window(from, to)).body);
    expected.check("means", report_of(Arguments{means} + limits(from, to)), {}, 2e-6);
    REQUIRE(run(program({"fold", "-o", dir / "folded.csv"}) + store.logs() + limits(from, to)).status == 0);
    expected.check("fold", report_of(Arguments{dir / "folded.csv"} + limits(from, to)));

    // One CSV cannot say that a line was no column, so there a renamed line counts as one that was empty.
    const std::string log = dir.write("samples.csv", daemon.get("samples").body);
    Expected of_one_log = expected;
    if (renames) of_one_log.coverage = report_of(Arguments{log} + limits(from, to)).number("coverage");
    of_one_log.check("/samples", report_of(Arguments{log} + limits(from, to)));
    of_one_log.check("a pipe", report_through_pipe(log, limits(from, to)));

    std::smatch caption;
    const std::string plot = run(program({"plot", "-o", "-"}) + store.logs() + limits(from, to)).out;
    REQUIRE_MESSAGE(std::regex_search(plot, caption, std::regex(R"(([\d.]+) (k?)J.*?([\d.]+) W)")),
                    plot.substr(0, 900));
    CHECK(std::stod(caption[1]) * (caption[2] == "k" ? 1000 : 1) == near(expected.joules, 1e-4));
    CHECK(std::stod(caption[3]) == near(expected.mean_watts, 1e-4));

    // The newest interval is sent only once later rows complete it.
    wait_until("the points", [&] { return influx.joules() > 0; });
    daemon.process().stop(SIGTERM);
    const double sent_until = std::stod(slurp(store.dir / "m/influx.position")) / 1e6;
    CHECK(sent_until > store.last() - 100);
    CHECK(influx.joules() == near(joules_between(store.table, 0, sent_until), 1e-6));
  }
}

TEST_CASE("routes: a dead channel and a restart with other names keep the mean" * doctest::test_suite("live")) {
  const TempDir dir;
  const std::string load = dir.write("load.csv", "time,a_W,b_W,c_W\n" + log_rows(0, 1, 0.5, "100,200,"));
  const SimulatedMeter meter("lmg450", {"--noise", "0", "--load", "csv:" + load});
  const Arguments serve =
      program({"serve", "--device", "lmg450", meter.port(), "--lines", "0-2", "--name", "m", "--store", dir / "store"});
  std::optional<RunningDaemon> daemon(serve);
  const double from = daemon->wait_for_rows(1);
  daemon->wait_for_rows(5);
  daemon->process().stop(SIGTERM);
  daemon.emplace(serve +
                 Arguments{"--cycle", "0.5", "--calibration", dir.write("names.csv", "line,name\n0,a\n1,b\n2,c\n")});
  const double to = daemon->wait_for_rows(8) - 3;

  const JsonObject energy = daemon->get("energy?" + window(from, to)).json();
  const Expected expected{energy.number("joules"), 0, 300};
  CHECK(expected.joules > 300 * (to - from - 2));
  expected.check("/energy", energy);
  check_contains(energy.text("warnings/0"), "no values on c, line2");
  expected.check("report URL", report_of(Arguments{daemon->url()} + limits(from, to)));
  expected.check("the store's files", report_of(logs_in(dir / "store/m") + limits(from, to)));
}

TEST_CASE("routes: live rows give the same figures on every route" * doctest::test_suite("live")) {
  for (std::uint64_t seed = 1; seed <= static_cast<std::uint64_t>(sweep(6)) + 1; ++seed) {
    CAPTURE(seed);
    const bool restarts = seed % 2 == 0;
    sim::Random random(seed);
    const TempDir dir;
    const SimulatedMeter meter("lmg450",
                               {"--noise", "0", "--load", "csv:" + dir.write("load.csv", made_load(random)),  //
                                "--fault", fmt::format("mute=0.4s@{:.2f}s", random.between(2.5, 3.5)), "--fault",
                                fmt::format("mute=1.3s@{:.2f}s", random.between(4.5, 5.5))});
    const ReservedPort port;
    InfluxServer influx;
    const Arguments serve =
        program({"serve", "--device", "lmg450", meter.port(), "--lines", "0-1", "--name", "m", "--http", port.address(),
                 "--pmlib", "0", "--store", dir / "store", "--influx", influx.url()});
    std::optional<RunningDaemon> daemon(serve);
    daemon->wait_for_rows(0);

    Child sections({POWERMETER_SECTIONS_SCRIPT, "start=all", "sleep=14", "stop", "json=-"},
                   {.environment = {"POWERMETER_DAEMON=" + daemon->url()}});
    Child plugin({POWERMETER_SCOREP_HOST, "powermeter_plugin", "serial", "sleep 14"},
                 {.environment = {"TOKENS=" + port.address() + ":m:0-1", "LD_LIBRARY_PATH=" POWERMETER_LIBRARIES}});
    std::optional<JsonObject> results;
    std::vector<double> pmlib_watts;
    if (restarts) {
      sleep_seconds(7.5);
      daemon->process().stop(SIGTERM);
      daemon.emplace(serve +
                     Arguments{"--cycle", "0.2", "--calibration", dir.write("names.csv", "line,name\n1,renamed\n")});
    } else {
      Child measurement(program({"run", daemon->url(), "--json", dir / "run.json", "--", "sleep", "14"}));
      PmlibClient client(*daemon, PmlibClient::create);
      REQUIRE(client.create_counter("m", 0, false, "\x03") == 0);
      client.measure(PmlibClient::start, 14);
      pmlib_watts = client.get_samples().watts;
      REQUIRE(measurement.wait().status == 0);
      results = JsonObject::parse(slurp(dir / "run.json"));
    }
    const JsonObject costs = JsonObject::parse(sections.wait().out);
    const Outcome trace = plugin.wait();
    daemon->wait_for_rows(3);

    const Table rows = daemon->get("samples").table();
    const double joules = joules_between(rows, 0, rows.rows.back()[0]);
    const JsonObject report = report_of({daemon->url()});
    CHECK(report.number("joules") == near(joules, 1e-6));
    CHECK(report.number("coverage") < 0.9);
    CHECK(influx.joules() == near(joules, 1e-6));
    CHECK_MESSAGE(joules_in_trace(trace.out) == near(joules, 1e-4), trace.err);
    Expected::of(report, "sections/0/").check("sections", costs, "sections/0/");
    if (!results) continue;

    Expected::of(daemon->get("energy?" + window(results->number("from"), results->number("to"))).json())
        .check("run", *results);
    CHECK(results->number("joules") == near(joules, 1e-6));
    CHECK(daemon->metric(R"(energy_joules_total{meter="m",line="line0"})") +
              daemon->metric(R"(energy_joules_total{meter="m",line="line1"})") ==
          near(joules, 1e-6));
    // Its samples have no times, so each stands for the nominal period.
    double pmlib_joules = 0;
    for (const double watts : pmlib_watts) pmlib_joules += std::isnan(watts) ? 0 : 0.05 * watts;
    CHECK(pmlib_joules == near(joules, 1e-3));
  }
}

}  // namespace powermeter::test
