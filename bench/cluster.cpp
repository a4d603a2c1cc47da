// A year of one board in the store, and a day of a cluster in VictoriaMetrics.

#include <fstream>

#include <fmt/core.h>

#include "bench/choose.hpp"
#include "drivers/recording/description.hpp"
#include "firmware_sim/random.hpp"
#include "service/store/index.hpp"
#include "service/store/tidy.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/running_daemon.hpp"
#include "tests/support/servers.hpp"
#include "tests/support/wire.hpp"

namespace powermeter::bench {
namespace {

using namespace std::chrono_literals;
using namespace test;

template <typename Work>
double seconds_for(Work work) {
  const Nanos began = boot_time();
  work();
  return to_seconds(boot_time() - began);
}

/// Its means are as many and as noisy as a board's. Its rows are only two a second, or making them would take days.
void print_year() {
  const TempDir dir;
  const auto schema = std::make_shared<Schema>(schema_of(setup_of("ardupower", 16), 0.5));
  const Time end = to_time(HostClock().now()) - 1h;
  Time time = end - std::chrono::days(364);
  long double joules = 0;
  {
    const EventSink fail = [](const Event& event) { throw std::runtime_error(event.message); };
    service::History history(std::make_unique<service::Store>(dir / "store/m", "bench", service::SegmentLimits{}, fail),
                             0);
    const Flag never;
    service::Tidier tidier(
        false, [&](Time row) { return time - row; }, never, fail);
    const std::array<const service::History*, 1> histories{&history};
    sim::Random random(1);
    while (time < end) {
      Rows rows;
      while (rows.size() < 7200) rows.times.push_back(time += 500ms);
      while (rows.values.size() < 16 * rows.size())
        joules += 0.5 * rows.values.emplace_back(static_cast<double>(5000 + random.below(40000)) / 1000);
      history.add(schema, rows.view(16));
      while (tidier.step(histories, {.keep = 2h})) {
      }
    }
    history.close();
    while (extend_an_index(history)) {
    }
  }
  std::optional<RunningDaemon> daemon;
  JsonObject health;
  JsonObject energy;
  const Arguments serve =
      program({"serve", "--device", "lmg450", dir / "absent", "--name", "m", "--store", dir / "store"});
  const double start = seconds_for([&] { health = daemon.emplace(serve).health(); });
  const double answer = seconds_for([&] { energy = daemon.value().get("energy").json(); });
  fmt::print(
      "| A year of means of 16 lines | GB | Error of the joules | The daemon's start, s | `curl .../energy`, s | Peak "
      "MiB |\n|---|--:|--:|--:|--:|--:|\n");
  fmt::print("| {:.0f} days | {:.2f} | {:.1e} | {:.1f} | {:.2f} | {:.0f} |\n", energy.number("seconds") / 86400,
             health.number("store/bytes") / 1e9, static_cast<double>(energy.number("joules") / joules - 1), start,
             answer, daemon.value().process().peak_mebibytes());
}

struct MadeJob {
  int first_node = 0;
  int nodes = 0;
  double from = 0;
  double to = 0;
  double watts = 0;  ///< Of each node.
};

constexpr int cluster_nodes = 1000;
constexpr double idle_watts = 90;

/// Each four nodes run 40 jobs in the day, a quarter of them for over an hour, and idle between them.
std::vector<MadeJob> made_jobs(sim::Random& random) {
  std::vector<MadeJob> jobs;
  for (int node = 0; node < cluster_nodes; node += 4) {
    double time = 0;
    for (int job = 0; job < 40; ++job) {
      const double from = time + std::floor(random.between(0, 200));
      time = from + std::floor(job % 4 == 0 ? random.between(3600, 5400) : random.between(120, 1500));
      jobs.push_back({node, 4, from, time, random.between(150, 350)});
    }
  }
  return jobs;
}

/// As a daemon with one line is scraped every 15 s, for VictoriaMetrics's import.
void write_node(std::ostream& out, int node, std::span<const MadeJob> jobs, double phase) {
  std::array<std::string, 4> values;
  std::string times;
  for (int scrape = -4; scrape < 5764; ++scrape) {
    const double time = 15 * scrape + phase;
    double joules = idle_watts * (time + 1000);
    for (const MadeJob& job : jobs)
      joules += (job.watts - idle_watts) * (std::clamp(time, job.from, job.to) - job.from);
    const char* const comma = times.empty() ? "" : ",";
    times += fmt::format("{}{:.0f}", comma, 1000 * (log_epoch + time));
    for (std::size_t at = 0; const double value : {joules, 0.0, time + 1000, 0.0})
      values.at(at++) += fmt::format("{}{:.4f}", comma, value);
  }
  for (std::size_t at = 0;
       const char* const name : {"energy_joules", "negative_energy_joules", "measured_seconds", "estimated_seconds"}) {
    out << fmt::format(
               R"({{"metric":{{"__name__":"powermeter_{}_total","instance":"node{:04}:6527","job":"p","meter":"m","line":"wall"}},"values":[{}],"timestamps":[{}]}})",
               name, node, values.at(at++), times)
        << '\n';
  }
}

void print_cluster() {
  const TempDir dir;
  const VictoriaMetrics server;
  sim::Random random(1);
  const std::vector<MadeJob> jobs = made_jobs(random);
  for (int first = 0; first < cluster_nodes; first += 50) {
    std::ofstream out(dir / "import");
    for (int node = first; node < first + 50; ++node)
      write_node(out, node, std::span(jobs).subspan(static_cast<std::size_t>(node / 4) * 40, 40),
                 std::round(random.between(0, 15000)) / 1000);
    out.close();
    fetch(server.url() + "/api/v1/import", {"--data-binary", "@" + dir / "import"});
  }
  server.flush();
  sleep_seconds(5);

  std::string sacct = "JobID|Start|End|NodeList\n";
  for (const MadeJob& job : jobs) {
    sacct += fmt::format("{}|{:.0f}|{:.0f}|node[{:04}-{:04}]\n", &job - jobs.data(), log_epoch + job.from,
                         log_epoch + job.to, job.first_node, job.first_node + job.nodes - 1);
  }
  Outcome outcome;
  const double seconds = seconds_for([&] {
    outcome = Child(program({"check", "--prometheus", server.url(), "--from", "2026-03-01T12:00Z", "--to",
                             "2026-03-02T12:00Z", "--jobs", dir.write("sacct", sacct), "--idle-watts", "90",
                             "--peak-watts", "350", "--json", dir / "jobs.json"}))
                  .wait(600s);
  });
  if (outcome.status != 0) throw std::runtime_error(outcome.err);
  const JsonObject result = JsonObject::parse(slurp(dir / "jobs.json"));
  const std::vector<std::string> ids = result.list("jobs", "id");
  double worst = 0;
  for (std::size_t at = 0; at < ids.size(); ++at) {
    const MadeJob& job = jobs.at(std::stoul(ids[at]));
    const double error =
        result.number(fmt::format("jobs/{}/joules", at)) / (job.nodes * job.watts * (job.to - job.from)) - 1;
    if (job.to - job.from >= 3600) worst = std::max(worst, std::fabs(error));
  }
  fmt::print(
      "| 1,000 nodes for a day at 15 s | Jobs | Seconds | Of those, its own CPU | Peak MiB | Worst error of a job of "
      "an hour or more |\n|---|--:|--:|--:|--:|--:|\n");
  fmt::print("| `check --prometheus` | {} | {:.1f} | {:.1f} | {} | {:.3f}% |\n", ids.size(), seconds,
             outcome.cpu_seconds(), outcome.usage.ru_maxrss / 1024, 100 * worst);
}

}  // namespace
}  // namespace powermeter::bench

int main(int argc, char** argv) {
  using namespace powermeter::bench;
  return print_chosen({argv + 1, argv + argc}, {{"year", print_year}, {"cluster", print_cluster}});
}
