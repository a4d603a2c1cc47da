#pragma once

// Made-up logs of cluster jobs, with known faults. They share nothing with what finds those.

#include <cstdint>
#include <string>
#include <vector>

namespace powermeter::test {

enum class Fault { none, idle, imbalance, stalls };

struct MadeJob {
  double idle_watts = 0;
  double peak_watts = 0;
  std::size_t nodes = 0;
  double seconds = 0;
  Fault fault = Fault::none;
  double fault_from = 0;  ///< In seconds after `log_epoch`, at which the job begins.
  double fault_to = 0;
  std::string log{};  ///< With a line for each node: node0, node1...

  static MadeJob of(std::uint64_t seed, Fault fault, double period_seconds = 1);
};

/// How well the default rules do on jobs of consecutive seeds, of which every other one is clean, and a third have a
/// row a minute.
struct RuleScore {
  int faults = 0;
  int faults_found = 0;
  int findings = 0;
  int true_findings = 0;
  int clean_jobs_flagged = 0;
  std::string misses{};

  static RuleScore of(std::uint64_t first_seed, int jobs, bool gives_watts);
};

/// The simulator's `hpc` load, as means of each period, with noise of this deviation.
std::string hpc_log(std::size_t lines, double period_seconds, double noise_watts, double seconds = 3600);

}  // namespace powermeter::test
