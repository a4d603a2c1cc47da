#pragma once

// All that `check` finds.

#include <set>
#include <string>
#include <vector>

#include "analysis/energy/figures.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter::check {

struct Finding {
  std::size_t rule = 0;         ///< Among `Verdict::rules`.
  std::set<std::string> lines;  ///< What the rule has looked at. There are several if findings were merged.
  Span span;
  double severity = 0;
  double joules = 0;
  double waste_joules = 0;  ///< The part of those that it explains.
  double value = 0;         ///< The mean of what the rule tests,
  double seconds = 0;       ///< over this time.
  std::size_t times = 1;
};

struct NodeWatts {
  double idle = std::nan("");
  double peak = std::nan("");
};

/// What a jobs file says of a job, besides when and where it ran. A log has only an id.
struct JobFacts {
  std::string id;
  std::string name{};
  std::string user{};
  std::string account{};
  std::string cluster{};
  Micros suspended{};
  std::string node_list{};
};

/// A job, or else a log.
struct Subject {
  JobFacts facts;
  Span span{};
  std::size_t nodes = 0;
  std::size_t measured_nodes = 0;
  bool is_running = false;
  bool is_inspected = true;                ///< Otherwise it has no findings or percentiles.
  std::vector<std::string> shared_with{};  ///< Some of the jobs that were on one of its nodes at the same time.
  double share = 1;                        ///< Of its nodes' energy.

  NodeWatts watts{};
  LineFigures total{};
  bool has_line_holes = false;  ///< Some line lacks energy, while others have it.
  double waste_joules = 0;      ///< That of its findings, counted once.
  std::vector<Finding> findings{};

  /// Scales its joules and its mean.
  void take_share(double factor) {
    for (double* const amount : {&share, &total.joules, &total.mean_watts, &waste_joules}) *amount *= factor;
    for (Finding& finding : findings) {
      finding.joules *= factor;
      finding.waste_joules *= factor;
    }
  }
};

/// A row of a jobs file that is not among the results.
struct LeftOut {
  std::string id;
  std::string reason;
};

/// The jobs of a user or an account, or with no jobs the energy that none held.
struct Group {
  std::string name;
  double joules = 0;
  std::size_t jobs = 0;
};

/// Joules that are withheld come last.
inline double for_ranking(double joules) {
  return std::isnan(joules) ? -HUGE_VAL : joules;
}

struct Verdict {
  struct RuleText {
    std::string name;
    std::string parent;
    std::string advice;
    std::size_t depth = 0;
  };

  bool has_jobs = false;
  std::string grouped_by{};
  std::optional<double> price{};      ///< Of a kWh,
  std::optional<double> co2_grams{};  ///< and its carbon.
  std::vector<LeftOut> left_out{};
  std::vector<Group> groups{};
  std::vector<RuleText> rules{};
  std::vector<Subject> subjects{};  ///< By their waste, and then their joules.
};

}  // namespace powermeter::check
