#pragma once

#include <memory>
#include <string>
#include <vector>

#include "analysis/check/findings.hpp"
#include "analysis/check/readings.hpp"
#include "analysis/check/rules.hpp"

namespace powermeter::check {

/// What one line has used in one stretch of a finding. Its sums at both ends let overlaps be counted once.
struct EnergyUse {
  std::size_t line = 0;
  Span span;
  double joules_before = 0;
  double joules_after = 0;
  double waste_share = 0;
};

struct FindingSet {
  std::vector<Finding> findings;
  std::vector<EnergyUse> uses;

  /// Throws `InputError` past a limit.
  void take(FindingSet& other);
  /// Adds them to `finding` too.
  void add_uses(const LineGroup& lines, const Reading& from, const Reading& to, double waste_share, Finding& finding);
  /// Where findings overlap, the one that explains the most counts.
  [[nodiscard]] double distinct_waste() const;
};

/// The nodes that one of them may lag behind.
class Peers {
 public:
  explicit Peers(std::vector<LineGroup> groups) : groups_(std::move(groups)) {}

  /// The least that a node as busy as the busier ones would draw. NaN if too few are known.
  double expected_watts(const Reading& from, const Reading& to);

 private:
  std::vector<LineGroup> groups_;
  Span span_{};  // All of them ask for the same step.
  double watts_ = 0;
};

/// A rule, as it applies to particular lines.
struct AppliedRule {
  const Rule* rule = nullptr;
  std::size_t index = 0;
  std::string label;
  std::vector<LineGroup>
      groups;            ///< Those of which the highest counts, the two of a ratio, or those that should be in balance.
  double threshold = 0;  ///< With a load turned into watts.
  NodeWatts watts{};     ///< Of one group, if the threshold is a load.
  Micros excused{};      ///< So much time of low power is no finding, since the job was suspended.
  Micros least_length{};  ///< By its `for` and its `rows`.
  std::shared_ptr<Peers> peers{};
};

/// Follows one task through a stretch of readings, and then through another.
class RuleWatcher {
 public:
  explicit RuleWatcher(AppliedRule task) : task_(std::move(task)) {}
  virtual ~RuleWatcher() = default;

  /// The first reading begins a stretch.
  void add(const ReadingPtr& reading) {
    if (reading->time >= due_) end_step(reading);
  }
  /// `last` has been added.
  void end(const ReadingPtr& last, FindingSet& out);

  [[nodiscard]] const AppliedRule& task() const { return task_; }

  std::vector<std::unique_ptr<RuleWatcher>> children;

 protected:
  virtual void judge(const ReadingPtr& from, const ReadingPtr& to) = 0;
  virtual void finish(const ReadingPtr& last, FindingSet& out) = 0;

 private:
  void end_step(const ReadingPtr& reading);

  AppliedRule task_;
  ReadingPtr step_began_;
  Time due_ = Time::min();
};

std::unique_ptr<RuleWatcher> make_watcher(AppliedRule task);

}  // namespace powermeter::check
