#include "analysis/check/watcher.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <utility>

#include "analysis/check/pattern.hpp"

namespace powermeter::check {
namespace {

constexpr std::size_t most_findings = 100000;
constexpr std::size_t most_uses = 4000000;

/// What a threshold's rule tests.
class ThresholdWatcher : public RuleWatcher {
 protected:
  using RuleWatcher::RuleWatcher;

  /// NaN in a hole.
  [[nodiscard]] double value(const Reading& from, const Reading& to) const {
    const std::vector<LineGroup>& groups = task().groups;
    const double first = mean_watts(groups.front(), from, to);
    if (task().rule->kind == Rule::Kind::ratio) {
      const double divisor = mean_watts(groups.back(), from, to);
      return divisor > 0 ? first / divisor : std::nan("");
    }
    double least = first;
    double most = first;
    for (const LineGroup& group : std::span(groups).subspan(1)) {
      const double watts = mean_watts(group, from, to);
      if (std::isnan(watts)) return watts;
      least = std::min(least, watts);
      most = std::max(most, watts);
    }
    if (task().rule->kind == Rule::Kind::level) return most;
    if (task().rule->threshold.unit != Threshold::Unit::plain) return most - least;
    return most > 0 ? std::min((most - least) / most, 1.0) : std::nan("");
  }

  [[nodiscard]] bool is_past(double value) const {
    // A value at the threshold must not cross it by the rounding of long sums.
    const double slack = 1e-6 * std::fabs(task().threshold) + 1e-9;
    return task().rule->threshold.is_below ? value < task().threshold - slack : value > task().threshold + slack;
  }

  /// How far past the threshold, from 0 to 1.
  [[nodiscard]] double depth(double value) const {
    return std::min(std::fabs(value - task().threshold) / std::max(std::fabs(value), std::fabs(task().threshold)), 1.0);
  }

  /// Of an imbalance, only the lines that lag count.
  double add_uses(FindingSet& out, const Reading& from, const Reading& to) const {
    double mean = 0;
    for (const LineGroup& group : task().groups)
      mean += mean_watts(group, from, to) / static_cast<double>(task().groups.size());
    const bool wants_lagging = task().rule->kind == Rule::Kind::imbalance && !task().rule->threshold.is_below;
    double joules = 0;
    for (const LineGroup& group : task().groups) {
      if (!wants_lagging || mean_watts(group, from, to) <= mean) joules += out.add_uses(group, from, to);
    }
    return joules;
  }

  [[nodiscard]] Finding finding() const { return {task().index, task().label, {}}; }
};

/// Finds stretches in which every step is past the threshold.
class StretchWatcher final : public ThresholdWatcher {
 public:
  explicit StretchWatcher(AppliedRule task) : ThresholdWatcher(std::move(task)) {}

 private:
  void judge(const ReadingPtr& from, const ReadingPtr& to) override {
    const double now = value(*from, *to);
    if (!is_past(now)) {
      end_stretch(from);
      if (std::isnan(now) || (stretches_ > 0 && to->time - series_.span.to > task().rule->within)) end_series();
      return;
    }
    if (!open_) {
      open_ = from;
      open_sum_ = 0;
      for (const auto& child : children) child->add(from);
    }
    open_sum_ += now * seconds_between(from->time, to->time);
    for (const auto& child : children) child->add(to);
  }

  void finish(const ReadingPtr& last, FindingSet& out) override {
    end_stretch(last);
    end_series();
    out.take(found_);
  }

  void end_stretch(const ReadingPtr& last) {
    if (!open_) return;
    const ReadingPtr first = std::exchange(open_, nullptr);
    FindingSet of_children;
    for (const auto& child : children) child->end(last, of_children);
    if (last->time - first->time < task().rule->least_length) return;
    if (stretches_++ == 0) series_ = finding();
    series_.span = {stretches_ == 1 ? first->time : series_.span.from, last->time};
    series_.joules += add_uses(of_children, *first, *last);
    series_.value += open_sum_;
    series_seconds_ += seconds_between(first->time, last->time);
    pending_.take(of_children);
    if (task().rule->times == 1) end_series();
  }

  void end_series() {
    if (stretches_ == 0) return;
    const Rule& rule = *task().rule;
    if (stretches_ >= rule.times) {
      const double needed_seconds =
          static_cast<double>(rule.times) * to_seconds(std::max(rule.least_length, rule.step));
      series_.value /= series_seconds_;
      series_.times = stretches_;
      series_.severity = 1 - (1 - depth(series_.value)) * std::min(needed_seconds / series_seconds_, 1.0);
      found_.findings.push_back(series_);
      found_.take(pending_);
    }
    pending_ = {};
    stretches_ = 0;
    series_seconds_ = 0;
  }

  ReadingPtr open_;
  double open_sum_ = 0;
  std::size_t stretches_ = 0;
  double series_seconds_ = 0;
  Finding series_;
  FindingSet pending_;  // Of a series that may yet have too few stretches.
  FindingSet found_;
};

/// Tests a percentile of all steps. It gives a finding for each stretch between holes.
class PercentileWatcher final : public ThresholdWatcher {
 public:
  explicit PercentileWatcher(AppliedRule task) : ThresholdWatcher(std::move(task)) {}

 private:
  void judge(const ReadingPtr& from, const ReadingPtr& to) override {
    const double now = value(*from, *to);
    if (std::isnan(now)) return end_stretch(from);
    if (!open_) {
      open_ = from;
      for (const auto& child : children) child->add(from);
    }
    for (const auto& child : children) child->add(to);
    values_.add(now);
  }

  void end_stretch(const ReadingPtr& last) {
    if (!open_) return;
    const ReadingPtr first = std::exchange(open_, nullptr);
    FindingSet stretch{{finding()}, {}};
    stretch.findings[0].span = {first->time, last->time};
    stretch.findings[0].joules = add_uses(stretch, *first, *last);
    for (const auto& child : children) child->end(last, stretch);
    pending_.take(stretch);
    length_ += last->time - first->time;
  }

  void finish(const ReadingPtr& last, FindingSet& out) override {
    end_stretch(last);
    const Distribution values = std::exchange(values_, {});
    FindingSet found = std::exchange(pending_, {});
    if (std::exchange(length_, {}) < task().rule->least_length || values.count() == 0) return;
    const double percentile = values.percentile(task().rule->percentile.value_or(50));
    if (!is_past(percentile)) return;
    for (Finding& finding : found.findings) {
      if (finding.rule != task().index) continue;
      finding.value = percentile;
      finding.severity = depth(percentile);
    }
    out.take(found);
  }

  ReadingPtr open_;
  std::chrono::microseconds length_{};
  Distribution values_;
  FindingSet pending_;
};

}  // namespace

void FindingSet::take(FindingSet& other) {
  findings.insert(findings.end(), other.findings.begin(), other.findings.end());
  uses.insert(uses.end(), other.uses.begin(), other.uses.end());
  other = {};
  if (findings.size() > most_findings || uses.size() > most_uses)
    throw InputError(
        "there are more than the limit of 100,000 findings in one job or log; give the rules a longer 'for' or 'step'");
}

double FindingSet::add_uses(const LineGroup& lines, const Reading& from, const Reading& to) {
  double joules = 0;
  for (const std::size_t line : lines) {
    uses.push_back({line, {from.time, to.time}, from.lines[line].joules(), to.lines[line].joules()});
    joules += to.lines[line].joules() - from.lines[line].joules();
  }
  return joules;
}

double FindingSet::distinct_joules() {
  std::sort(uses.begin(), uses.end(), [](const EnergyUse& a, const EnergyUse& b) {
    return std::tie(a.line, a.span.from) < std::tie(b.line, b.span.from);
  });
  double joules = 0;
  for (const EnergyUse* furthest = nullptr; const EnergyUse& use : uses) {
    const bool overlaps = furthest != nullptr && furthest->line == use.line && furthest->span.to > use.span.from;
    if (overlaps && use.span.to <= furthest->span.to) continue;
    joules += use.joules_after - (overlaps ? furthest->joules_after : use.joules_before);
    furthest = &use;
  }
  return joules;
}

void RuleWatcher::end_step(const ReadingPtr& reading) {
  if (step_began_) judge(step_began_, reading);
  step_began_ = reading;
  // Under half a step is too little to judge, so it joins the next.
  due_ = next_multiple(reading->time + task_.rule->step / 2, task_.rule->step);
}

void RuleWatcher::end(const ReadingPtr& last, FindingSet& out) {
  if (!step_began_) return;
  if (last->time - step_began_->time >= task_.rule->step / 2) end_step(last);
  finish(step_began_, out);
  step_began_ = nullptr;
  due_ = Time::min();
}

std::unique_ptr<RuleWatcher> make_watcher(AppliedRule task) {
  if (task.rule->kind == Rule::Kind::pattern) return make_pattern_watcher(std::move(task));
  if (task.rule->percentile) return std::make_unique<PercentileWatcher>(std::move(task));
  return std::make_unique<StretchWatcher>(std::move(task));
}

}  // namespace powermeter::check
