#include "tests/support/made_jobs.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "firmware_sim/load.hpp"
#include "firmware_sim/random.hpp"
#include "tests/support/logs.hpp"

namespace powermeter::test {
namespace {

/// Comes for `length` in every `period`, each a little early or late.
class Pulse {
 public:
  Pulse(sim::Random& random, double period, double length)
      : random_(random), period_(period), length_(length), next_(random.between(0, period)) {}

  bool is_on(double seconds) {
    while (seconds >= next_) {
      off_ = next_ + length_ * random_.between(0.8, 1.2);
      next_ += period_ * random_.between(0.8, 1.2);
    }
    return seconds < off_;
  }

 private:
  sim::Random& random_;
  double period_;
  double length_;
  double next_;
  double off_ = 0;
};

/// Spread evenly over its orders of size.
double any_scale(sim::Random& random, double least, double most) {
  return std::exp(random.between(std::log(least), std::log(most)));
}

/// What each fault does to a load.
class FaultyLoads {
 public:
  FaultyLoads(sim::Random& random, double round, double length, bool is_sparse)
      : housekeeping_(random, random.between(40, 120), 1),
        lack_(random.between(0.35, 0.7)),
        waits_(random.below(2) == 0 && !is_sparse),
        waiting_(random, round, round * lack_),
        stall_period_(is_sparse ? random.between(240, 530) : any_scale(random, 20, std::min(length / 6, 180.0))),
        stall_(random, stall_period_, std::max(stall_period_ * random.between(0.15, 0.5), is_sparse ? 75.0 : 5.0)),
        stalled_load_(random.between(0.08, 0.3)) {}

  double of_all(Fault fault, double now, double load) {
    return fault == Fault::stalls && stall_.is_on(now) ? stalled_load_ : load;
  }

  double of_faulty_nodes(Fault fault, double now, double load) {
    if (fault == Fault::idle) return housekeeping_.is_on(now) ? 0.2 : 0.01;
    if (fault != Fault::imbalance) return load;
    // A node with less to do runs at a lower load, or waits for the others in each round.
    return !waits_ ? load * (1 - lack_) : waiting_.is_on(now) ? 0.1 : load;
  }

 private:
  Pulse housekeeping_;
  double lack_;
  bool waits_;
  Pulse waiting_;
  double stall_period_;
  Pulse stall_;
  double stalled_load_;
};

/// Whether a rule's finding is true of a fault. A node that idles while others work is an imbalance too.
bool is_sign_of(Fault fault, const std::string& rule) {
  return fault != Fault::none &&
         (rule == "low load" || rule == "imbalance" ? fault != Fault::stalls || rule == "low load"
          : rule == "idle node"                     ? fault == Fault::idle
                                                    : fault == Fault::stalls);
}

std::string node_columns(std::size_t nodes) {
  std::string columns;
  for (std::size_t node = 0; node < nodes; ++node) columns += fmt::format(",node{}_W", node);
  return columns;
}

}  // namespace

MadeJob MadeJob::of(std::uint64_t seed, Fault fault, double period_seconds) {
  sim::Random random(seed);
  MadeJob job{any_scale(random, 20, 600)};
  job.peak_watts = job.idle_watts * random.between(1.8, 5);
  // A site's collector samples large and long jobs once a minute, and misses some samples.
  const bool is_sparse = period_seconds >= 60;
  const double stretch = is_sparse ? 8 : 1;
  job.nodes = 2 + random.below(is_sparse ? 31 : 7);
  job.seconds = std::round(stretch * random.between(1800, 5400));
  job.fault = fault;
  const double length = stretch * any_scale(random, fault == Fault::idle ? 200 : 400, 1500);
  job.fault_from = random.between(100, job.seconds - length - 100);
  job.fault_to = job.fault_from + length;

  // What sound jobs have too: a slow start and end, communication, checkpoints, unlike nodes, noise, and a hole.
  const double start = random.between(0, 60);
  const double end = job.seconds - random.between(0, 30);
  const double busy_load = random.between(0.65, 1);
  const double talking_load = busy_load * random.between(0.7, 0.9);
  const double round = any_scale(random, 2, 60);
  Pulse talk(random, round, round * random.between(0.05, 0.3));
  Pulse checkpoint(random, random.between(600, 1800), random.between(5, 45));
  const double noise = random.between(0.005, 0.04);
  const double hole_from = random.below(3) == 0 ? random.between(0, job.seconds) : -1e9;
  const double hole_to = hole_from + any_scale(random, 5, 400);
  const double unlikeness = random.between(0.03, 0.08);
  std::vector<double> gains(job.nodes);
  for (double& gain : gains) gain = random.between(1 - unlikeness, 1 + unlikeness);
  const double empty_share = random.below(2) == 0 || period_seconds < 1 ? 0 : random.between(0, 0.12);
  const double blip_share = is_sparse ? random.between(0, 0.04) : 0;

  const std::size_t faulty_nodes = 1 + random.below(fault == Fault::idle ? job.nodes : job.nodes - 1);
  FaultyLoads faults(random, round, length, is_sparse);

  const auto add_cells = [&](double load, double faulty_load) {
    for (std::size_t node = 0; node < job.nodes; ++node) {
      const double own = (node < faulty_nodes ? faulty_load : load) *
                         (random.between(0, 1) < blip_share ? random.between(0.3, 0.9) : 1);
      const double watts = job.idle_watts * gains[node] +
                           (own * gains[node] + noise * random.noise()) * (job.peak_watts - job.idle_watts);
      job.log += random.between(0, 1) < empty_share ? "," : fmt::format(",{:.3f}", watts);
    }
  };
  job.log = "time";
  job.log += node_columns(job.nodes);
  job.log += '\n';
  for (int row = 1; row * period_seconds <= job.seconds; ++row) {
    const double now = row * period_seconds;
    const Fault present = now >= job.fault_from && now < job.fault_to ? fault : Fault::none;
    // A fault that lay in a hole could not be found by anything.
    if (now > hole_from && now < hole_to && present == Fault::none) continue;
    double load = talk.is_on(now) ? talking_load : busy_load;
    if (checkpoint.is_on(now)) load = 0.25;
    if (now < start || now > end) load = 0.02;
    load = faults.of_all(present, now, load);
    const double faulty_load = faults.of_faulty_nodes(present, now, load);
    job.log += fmt::format("{:.6f}", log_epoch + now);
    add_cells(load, faulty_load);
    job.log += '\n';
  }
  return job;
}

RuleScore RuleScore::of(std::uint64_t first_seed, int jobs, bool gives_watts) {
  const std::map<Fault, std::string> rule_for{
      {Fault::idle, "idle node"}, {Fault::imbalance, "imbalance"}, {Fault::stalls, "stalls"}};
  const TempDir dir;
  RuleScore score;
  for (int index = 0; index < jobs; ++index) {
    const std::uint64_t seed = first_seed + static_cast<std::uint64_t>(index);
    const MadeJob job = MadeJob::of(seed, index % 2 == 0 ? Fault::none : static_cast<Fault>(1 + index / 2 % 3),
                                    index / 6 % 3 == 0 ? 60 : 1);
    const Arguments watts{"--idle-watts", std::to_string(job.idle_watts), "--peak-watts",
                          std::to_string(job.peak_watts)};
    const Outcome outcome = run(program({"check", dir.write("job.csv", job.log), "--nodes", "lines", "--json", "-"}) +
                                (gives_watts ? watts : Arguments{}));
    if (outcome.status != 0) throw std::runtime_error(outcome.err);
    const JsonObject json = JsonObject::parse(outcome.out);
    const std::vector<std::string> rules = json.list("findings", "rule");
    std::map<std::string, double> found_seconds;  // For each line, by the rule that is meant for the fault.
    for (std::size_t at = 0; at < rules.size(); ++at) {
      const std::string path = fmt::format("findings/{}/", at);
      const double from = json.number(path + "from") - log_epoch;
      const double to = json.number(path + "to") - log_epoch;
      const double overlap = std::min(to, job.fault_to) - std::max(from, job.fault_from);
      const bool is_true = is_sign_of(job.fault, rules[at]) && overlap >= (to - from) / 2;
      ++score.findings;
      score.true_findings += is_true ? 1 : 0;
      if (!is_true) score.misses += fmt::format("seed {}: a false {}\n", seed, rules[at]);
      if (is_true && rules[at] == rule_for.at(job.fault)) found_seconds[json.text(path + "line")] += overlap;
    }
    score.clean_jobs_flagged += job.fault == Fault::none && !rules.empty() ? 1 : 0;
    if (job.fault == Fault::none) continue;
    const bool is_found = std::any_of(found_seconds.begin(), found_seconds.end(), [&](const auto& line) {
      return line.second >= (job.fault_to - job.fault_from) / 2;
    });
    ++score.faults;
    score.faults_found += is_found ? 1 : 0;
    if (!is_found) score.misses += fmt::format("seed {}: no {}\n", seed, rule_for.at(job.fault));
  }
  return score;
}

std::string hpc_log(std::size_t lines, double period_seconds, double noise_watts, double seconds) {
  const sim::Load load = sim::Load::hpc_job(lines, 1);
  sim::Random random(1);
  std::string header = "time";
  for (std::size_t line = 0; line < lines; ++line) header += fmt::format(",line{}_W", line);
  std::vector<double> means(lines);
  return header + '\n' + log_rows(0, seconds, period_seconds, [&](double now) {
           load.mean_watts(now - period_seconds, now, means);
           std::string cells;
           for (const double watts : means) cells += fmt::format(",{:.3f}", watts + noise_watts * random.noise());
           return cells.substr(1);
         });
}

}  // namespace powermeter::test
