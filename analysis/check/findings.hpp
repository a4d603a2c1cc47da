#pragma once

// All that `check` finds.

#include <string>
#include <vector>

#include "analysis/energy/figures.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter::check {

struct Finding {
  std::size_t rule = 0;  ///< Among `Verdict::rules`.
  std::string line;      ///< What the rule has looked at.
  Span span;
  double severity = 0;
  double joules = 0;
  double value = 0;  ///< The mean of what the rule tests.
  std::size_t times = 1;
};

/// A job, or else a log.
struct Subject {
  std::string id;
  std::string name{};
  std::string user{};
  Span span{};
  std::size_t nodes = 0;
  std::size_t measured_nodes = 0;
  bool is_running = false;
  std::vector<std::string> shared_with{};  ///< Some of the jobs that were on one of its nodes at the same time.

  LineFigures total{};
  bool has_line_holes = false;  ///< Some line lacks energy, while others have it.
  double waste_joules = 0;      ///< Those of its findings, counted once.
  std::vector<Finding> findings{};
};

struct Verdict {
  struct RuleText {
    std::string name;
    std::string parent;
    std::string advice;
    std::size_t depth = 0;
  };

  bool has_jobs = false;
  std::vector<RuleText> rules{};
  std::vector<Subject> subjects{};  ///< By their waste, and then their joules.
};

}  // namespace powermeter::check
