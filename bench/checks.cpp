// `check` and `fold`. Arguments choose among: tuning, accuracy, check, jobs, fold.

#include <cmath>

#include <fmt/core.h>

#include "bench/choose.hpp"
#include "bench/replay.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/logs.hpp"
#include "tests/support/made_jobs.hpp"

namespace powermeter::bench {
namespace {

using namespace test;

void print_scores(std::uint64_t first, int jobs) {
  fmt::print(
      "| Seeds | A node's watts | Faults found | Recall | True findings | Precision | Clean jobs with a finding "
      "|\n|---|---|--:|--:|--:|--:|--:|\n");
  for (const bool gives_watts : {true, false}) {
    const RuleScore score = RuleScore::of(first, jobs, gives_watts);
    fmt::print("| {} to {} | {} | {} of {} | {:.2f}% | {} of {} | {:.2f}% | {} of {} |\n", first,
               first + static_cast<std::uint64_t>(jobs) - 1, gives_watts ? "Given" : "From the log", score.faults_found,
               score.faults, 100.0 * score.faults_found / score.faults, score.true_findings, score.findings,
               100.0 * score.true_findings / score.findings, score.clean_jobs_flagged, jobs - score.faults);
    if (first == 1) fmt::print(stderr, "{}", score.misses);
  }
}

/// Only these may be looked at when the default rules are changed.
void print_tuning() {
  print_scores(1, 600);
}

void print_accuracy() {
  print_scores(200001, 1200);
}

/// Sixteen nodes that compute, communicate, and every hour idle for five minutes.
std::string write_cluster_log(const TempDir& dir, int rows, double period_seconds) {
  std::string text = "time";
  for (int node = 0; node < 16; ++node) text += fmt::format(",node{}_W", node);
  sim::Random random(1);
  return dir.write("log.csv",
                   text + '\n' + log_rows(0, rows * period_seconds, period_seconds, [&](double seconds) {
                     const double watts = std::fmod(seconds, 3600) < 300 ? 100 : std::fmod(seconds, 20) < 4 ? 230 : 290;
                     std::string cells;
                     for (int node = 0; node < 16; ++node) cells += fmt::format(",{:.3f}", watts + 2 * random.noise());
                     return cells.substr(1);
                   }));
}

void print_check() {
  fmt::print("| 16 lines | `report`, s | `check`, s | Times `report` | `check`, peak MiB |\n|---|--:|--:|--:|--:|\n");
  for (const auto& [rows, period] : {std::pair{400000, 0.002}, {4000000, 0.002}, {400000, 1.0}}) {
    const TempDir dir;
    const std::string log = write_cluster_log(dir, rows, period);
    const Replay report = replay(program({"report", log}), "/dev/null", "/dev/null");
    const auto measure = [&, rows = rows, period = period](std::string_view name, const Arguments& options) {
      const Replay check = replay(program({"check", log}) + options, "/dev/null", "/dev/null");
      fmt::print("| {:g} million rows at {:g} Hz, {} | {:.2f} | {:.2f} | {:.2f} | {:.0f} |\n", rows / 1e6, 1 / period,
                 name, report.elapsed_seconds, check.elapsed_seconds, check.elapsed_seconds / report.elapsed_seconds,
                 check.mebibytes);
    };
    const Arguments watts{"--nodes", "lines", "--idle-watts", "100", "--peak-watts", "300"};
    measure("the default rules", watts);
    const std::string pattern = dir.write(
        "dip.pattern", "[dip]\nstart = 9 W for 20s\nthen = 3 W for 8s\nthen = 9 W for 9s\nthen = 3 W for 8s\n");
    measure("those and a pattern", watts + Arguments{"--rules", "default", "--pattern", pattern});
  }
}

void print_jobs() {
  fmt::print("| A day of 128 nodes, a row each 10 s | Seconds | Peak MiB |\n|---|--:|--:|\n");
  const TempDir dir;
  std::string header = "time";
  std::string cells;
  for (int node = 1; node <= 128; ++node) {
    header += fmt::format(",n{}_W", node);
    cells += node == 1 ? "300" : ",300";
  }
  const std::string log = dir.write("log.csv", header + '\n' + log_rows(0, 86400, 10, cells));
  const auto measure = [&](std::string_view name, int jobs, const std::function<std::string(int)>& row) {
    std::string sacct = "JobID|User|AllocCPUS|Start|End|NodeList\n";
    for (int job = 0; job < jobs; ++job) sacct += fmt::format("{}|u{}|{}|{}\n", job, job % 50, 1 + job % 4, row(job));
    const Replay check =
        replay(program({"check", log, "--jobs", dir.write("jobs", sacct), "--by", "user", "--json", "-"}), "/dev/null",
               "/dev/null");
    fmt::print("| {} | {:.2f} | {:.0f} |\n", name, check.elapsed_seconds, check.mebibytes);
  };
  measure("100,000 jobs, with 64 sharing each node", 100000, [](int job) {
    const int wave = job / (128 * 64);
    const double start = log_epoch + 6600 * wave + job % 61;
    return fmt::format("{:.0f}|{:.0f}|n{}", start, start + 6500, 1 + job % 128);
  });
  measure("1,000 jobs on `n[1-60000]`", 1000, [](int job) {
    return fmt::format("{:.0f}|{:.0f}|n[1-{}]", log_epoch + 86 * job, log_epoch + 86 * job + 80, 60000 - job % 500);
  });
}

void print_fold() {
  fmt::print("| A simulated hour | Rows | Folded | Fewer | Error of the joules |\n|---|--:|--:|--:|--:|\n");
  const TempDir dir;
  const auto measure = [&](std::string_view name, const std::string& log) {
    const Arguments hour{log, "--to", "2026-03-01T13:00Z"};
    const std::string folded = dir / "folded.csv";
    const Outcome outcome = run(program({"fold", "--force", "-o", folded}) + hour);
    if (outcome.status != 0) throw std::runtime_error(outcome.err);
    const JsonObject before = report_of(hour);
    const auto rows = static_cast<double>(Table::load(folded).rows.size());
    fmt::print("| {} | {} | {} | {:.1f}% | {:.1e} |\n", name, before.text("lines/0/samples"), rows,
               100 - 100 * rows / before.number("lines/0/samples"),
               report_of({folded}).number("joules") / before.number("joules") - 1);
  };
  measure("The simulator's job on 16 lines of an Ardupower", dir.write("a.csv", hpc_log(16, 1 / 490.2, 0.17)));
  measure("The same on 4 lines of an LMG450", dir.write("b.csv", hpc_log(4, 0.05, 0.01)));
  measure("A cluster job with stalls, at 20 Hz", dir.write("c.csv", MadeJob::of(8, Fault::stalls, 0.05).log));
}

}  // namespace
}  // namespace powermeter::bench

int main(int argc, char** argv) {
  using namespace powermeter::bench;
  return print_chosen({argv + 1, argv + argc}, {{"tuning", print_tuning},
                                                {"accuracy", print_accuracy},
                                                {"check", print_check},
                                                {"jobs", print_jobs},
                                                {"fold", print_fold}});
}
