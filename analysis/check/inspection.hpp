#pragma once

#include <optional>
#include <vector>

#include "analysis/check/machine.hpp"

namespace powermeter::check {

/// Follows one job, or a whole log, from a reading to another.
class Inspection {
 public:
  /// `subject.span` may reach beyond the data, and end at `Time::max()`. Throws `InputError`.
  Inspection(Subject subject, std::vector<Node> nodes, const Machine& machine, const std::vector<Rule>& rules,
             const std::optional<NodeWatts>& watts, const ReadingPtr& first);

  /// Nothing if its lines are on several.
  [[nodiscard]] std::optional<std::size_t> only_meter() const { return only_meter_; }
  /// Those of its only meter, before the reading that they add to.
  void add(const Slice& slice, const Span& part);
  void add(const ReadingPtr& reading);
  /// After the last `add`.
  Subject finish();
  /// A node whose mean watts do not fit these, if there is one.
  [[nodiscard]] std::optional<std::pair<std::string, double>> misfit(const NodeWatts& watts) const;

  /// Marks the rules that have something to test here.
  void note_rules(std::vector<bool>& was_applied) const;

  [[nodiscard]] Subject& subject() { return subject_; }
  [[nodiscard]] const LineGroup& lines() const { return lines_; }

 private:
  Subject subject_;
  std::vector<Node> nodes_;
  LineGroup lines_;
  std::optional<std::size_t> only_meter_;
  std::vector<std::size_t> columns_;
  std::vector<std::unique_ptr<RuleWatcher>> watchers_;
  ReadingPtr first_;
  ReadingPtr last_;
  Time last_slice_ = Time::min();
  EnergySum any_line_;  // The time in which any of its lines counts.
  Distribution watts_;
};

}  // namespace powermeter::check
