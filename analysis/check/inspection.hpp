#pragma once

#include <optional>
#include <vector>

#include "analysis/check/check.hpp"
#include "analysis/check/node_watts.hpp"

namespace powermeter::check {

/// Follows one job, or a whole log, from a reading to another.
class Inspection {
 public:
  /// `subject.span` may reach beyond the data, and end at `Time::max()`. Throws `InputError`.
  Inspection(Subject subject, std::vector<Node> nodes, const Machine& machine, const std::vector<Rule>& rules,
             const ReadingPtr& first);

  /// Nothing if its lines are on several.
  [[nodiscard]] std::optional<std::size_t> only_meter() const { return only_meter_; }
  /// Those of its only meter, before the reading that they add to.
  void add(const Slice& slice, const Span& part);
  void add(const ReadingPtr& reading);
  /// After the last `add`.
  Subject finish(const std::vector<Rule>& rules);
  /// A node whose mean watts do not fit those of its subject, if there is one.
  [[nodiscard]] std::optional<std::pair<std::string, double>> misfit() const;

  /// Marks the rules that have something to test here.
  void note_rules(std::vector<bool>& was_applied) const;

  [[nodiscard]] Subject& subject() { return subject_; }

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

/// Reads the logs side by side, and feeds the inspections that are open. Everything throws `InputError`.
class Inspector {
 public:
  /// All must outlive it. `was_applied` gets the rules that had something to test.
  Inspector(LogSet& log_set, const CheckRequest& request, const WattsSurvey& survey, std::vector<bool>& was_applied);

  [[nodiscard]] const ReadingPtr& reading() const { return source_.current(); }

  /// One that is not `followed` sees only its first and its last reading, and so costs nothing in between.
  std::unique_ptr<Inspection> begin(Subject subject, std::vector<Node> nodes, bool is_followed);
  /// By a step, but not past `stop`. Returns false at the end.
  bool advance(Time stop);
  Subject end(std::unique_ptr<Inspection> inspection);

  LogSet& logs;
  Machine machine;

 private:
  const CheckRequest& request_;
  const WattsSurvey& survey_;
  std::vector<bool>& was_applied_;
  ReadingSource source_;
  std::vector<Inspection*> followed_;
  std::vector<std::vector<Inspection*>> on_meter_;
  bool has_misfit_ = false;
};

}  // namespace powermeter::check
