#include "analysis/check/watcher.hpp"

#include <algorithm>
#include <cmath>
#include <set>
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

  [[nodiscard]] bool looks_for_low_power() const {
    const Rule& rule = *task().rule;
    return rule.threshold.is_below == (rule.kind == Rule::Kind::level) && rule.kind != Rule::Kind::ratio;
  }

  /// NaN in a hole, and nothing if it rests on values that are missing.
  [[nodiscard]] std::optional<double> watts_of(const LineGroup& group, const Reading& from, const Reading& to) const {
    if (looks_for_low_power() && has_dead_line(group, from, to)) return std::nan("");
    const double watts = mean_watts(group, from, to);
    return std::isnan(watts) || !is_guessed(group, from, to) ? std::optional(watts) : std::nullopt;
  }

  /// The same.
  std::optional<double> value(const Reading& from, const Reading& to) {
    const std::vector<LineGroup>& groups = task().groups;
    const Rule::Kind kind = task().rule->kind;
    if (groups.size() > 1 && kind != Rule::Kind::ratio) return value_of_several(from, to);
    const std::optional<double> watts = watts_of(groups.front(), from, to);
    if (!watts || kind == Rule::Kind::level) return watts;
    if (kind == Rule::Kind::lag) return task().peers->expected_watts(from, to) - *watts;
    const std::optional<double> divisor = watts_of(groups.back(), from, to);
    return divisor ? std::optional(*divisor > 0 ? *watts / *divisor : std::nan("")) : std::nullopt;
  }

  /// Among many nodes some value is always missing, so most of them have to do.
  std::optional<double> value_of_several(const Reading& from, const Reading& to) {
    double least = HUGE_VAL;
    double most = -HUGE_VAL;
    std::size_t known = 0;
    std::size_t in_holes = 0;
    std::size_t above = 0;
    for (const LineGroup& group : task().groups) {
      const std::optional<double> watts = watts_of(group, from, to);
      in_holes += watts && std::isnan(*watts) ? 1 : 0;
      if (!watts || std::isnan(*watts)) continue;
      ++known;
      above += *watts > task().threshold ? 1 : 0;
      least = std::min(least, *watts);
      most = std::max(most, *watts);
    }
    const std::size_t all = task().groups.size();
    if (2 * known <= all) return 2 * in_holes >= all ? std::optional(std::nan("")) : std::nullopt;
    if (task().rule->kind == Rule::Kind::level) {
      if (above > 0) steps_with_few_above_ = 2 * above > known ? 0 : steps_with_few_above_ + 1;
      // If only a few were busy, those may be the ones that are missing. One such step may straddle a drop of all.
      if (above == 0 && known < all && steps_with_few_above_ > 1)
        return in_holes > 0 ? std::optional(std::nan("")) : std::nullopt;
      return most;
    }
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

  /// The share of a group's energy that would not have been needed. Where loads are known, that is its idle watts for
  /// the part of the time in which it did no work.
  [[nodiscard]] double waste_share(double watts, double value, double most_watts) const {
    const Rule::Kind kind = task().rule->kind;
    const NodeWatts& node = task().watts;
    if (!looks_for_low_power() || (kind == Rule::Kind::level && std::isnan(node.idle)))
      return is_past(value) ? depth(value) : 0;
    const double due = kind == Rule::Kind::level ? node.peak : kind == Rule::Kind::lag ? watts + value : most_watts;
    const double share =
        std::isnan(node.idle) ? 1 - watts / due : node.idle * (due - watts) / std::max(due - node.idle, 1e-9) / watts;
    return share > 0 ? std::min(share, 1.0) : 0;
  }

  /// `value` is the stretch's mean. Of an imbalance, only the lines that lag count.
  void add_uses(FindingSet& out, const Reading& from, const Reading& to, double value, Finding& finding) const {
    const auto count = static_cast<double>(task().groups.size());
    double mean = 0;
    double most = 0;
    for (const LineGroup& group : task().groups) {
      mean += usual_watts(group, from, to) / count;
      most = std::max(most, usual_watts(group, from, to));
    }
    const bool wants_lagging = task().rule->kind == Rule::Kind::imbalance && !task().rule->threshold.is_below;
    const double blamed = 1 - seconds_between({}, Time(excused())) / seconds_between(from.time, to.time);
    for (const LineGroup& group : task().groups) {
      const double watts = usual_watts(group, from, to);
      if (!wants_lagging || watts <= mean)
        out.add_uses(group, from, to, std::max(blamed, 0.0) * waste_share(watts, value, most), finding);
    }
  }

  [[nodiscard]] Micros excused() const { return looks_for_low_power() ? task().excused : Micros(0); }
  [[nodiscard]] Finding finding() const { return {task().index, {task().label}, {}}; }

 private:
  std::uint64_t steps_with_few_above_ = 2;
};

/// Finds stretches in which every step is past the threshold.
class StretchWatcher final : public ThresholdWatcher {
 public:
  explicit StretchWatcher(AppliedRule task) : ThresholdWatcher(std::move(task)) {}

 private:
  void judge(const ReadingPtr& from, const ReadingPtr& to) override {
    const std::optional<double> now = value(*from, *to);
    // Where values are missing, a stretch neither ends nor grows.
    if (!now) return;
    if (!is_past(*now)) {
      end_stretch();
      if (std::isnan(*now) || (stretches_ > 0 && to->time - series_.span.to > reach_)) end_series();
      return;
    }
    if (!open_) {
      open_ = from;
      open_sum_ = open_seconds_ = 0;
    }
    for (const auto& child : children) {
      if (from != last_past_ || from == open_) child->add(from);
      child->add(to);
    }
    open_sum_ += *now * seconds_between(from->time, to->time);
    open_seconds_ += step_seconds_ = seconds_between(from->time, to->time);
    last_past_ = to;
  }

  void finish(const ReadingPtr& /*last*/, FindingSet& out) override {
    end_stretch();
    end_series();
    out.take(found_);
  }

  void end_stretch() {
    if (!open_) return;
    const Rule& rule = *task().rule;
    const ReadingPtr first = std::exchange(open_, nullptr);
    const ReadingPtr last = std::exchange(last_past_, nullptr);
    FindingSet of_children;
    for (const auto& child : children) child->end(last, of_children);
    const Micros blamed = to_micros(open_seconds_) - excused();
    if (blamed < task().least_length || blamed <= Micros(0)) return;
    if (stretches_++ == 0) series_ = finding();
    series_.span = {stretches_ == 1 ? first->time : series_.span.from, last->time};
    add_uses(of_children, *first, *last, open_sum_ / open_seconds_, series_);
    series_.value += open_sum_;
    series_.seconds += open_seconds_;
    // Its ends are good to a step.
    reach_ = std::max(rule.within, to_micros((open_seconds_ + step_seconds_) * (1 / rule.least_share.value_or(1) - 1)));
    pending_.take(of_children);
    if (task().rule->times == 1) end_series();
  }

  void end_series() {
    if (stretches_ == 0) return;
    const Rule& rule = *task().rule;
    if (stretches_ >= rule.times) {
      const double needed_seconds =
          static_cast<double>(rule.times) * to_seconds(std::max(task().least_length, rule.step));
      series_.value /= series_.seconds;
      series_.times = stretches_;
      series_.severity = 1 - (1 - depth(series_.value)) * std::min(needed_seconds / series_.seconds, 1.0);
      found_.findings.push_back(series_);
      found_.take(pending_);
    }
    pending_ = {};
    stretches_ = 0;
  }

  ReadingPtr open_;
  ReadingPtr last_past_;
  double open_sum_ = 0;
  double open_seconds_ = 0;
  double step_seconds_ = 0;
  std::size_t stretches_ = 0;
  Micros reach_{};  // How long the series waits for its next stretch.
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
    const std::optional<double> now = value(*from, *to);
    if (now && std::isnan(*now)) return end_stretch(from);
    if (!open_) {
      open_ = from;
      for (const auto& child : children) child->add(from);
    }
    for (const auto& child : children) child->add(to);
    if (!now) return;
    values_.add(*now);
    open_sum_ += *now;
    ++open_steps_;
  }

  void end_stretch(const ReadingPtr& last) {
    if (!open_) return;
    const ReadingPtr first = std::exchange(open_, nullptr);
    FindingSet stretch{{finding()}, {}};
    stretch.findings[0].span = {first->time, last->time};
    stretch.findings[0].seconds = seconds_between(first->time, last->time);
    add_uses(stretch, *first, *last, std::exchange(open_sum_, 0) / std::exchange(open_steps_, 0), stretch.findings[0]);
    for (const auto& child : children) child->end(last, stretch);
    pending_.take(stretch);
    length_ += last->time - first->time;
  }

  void finish(const ReadingPtr& last, FindingSet& out) override {
    end_stretch(last);
    const Distribution values = std::exchange(values_, {});
    FindingSet found = std::exchange(pending_, {});
    if (std::exchange(length_, {}) < task().least_length || values.count() == 0) return;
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
  double open_sum_ = 0;
  double open_steps_ = 0;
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

void FindingSet::add_uses(const LineGroup& lines, const Reading& from, const Reading& to, double waste_share,
                          Finding& finding) {
  for (const std::size_t line : lines) {
    const EnergyUse& use = uses.emplace_back(
        EnergyUse{line, {from.time, to.time}, from.lines[line].joules(), to.lines[line].joules(), waste_share});
    finding.joules += use.joules_after - use.joules_before;
    finding.waste_joules += waste_share * (use.joules_after - use.joules_before);
  }
}

double FindingSet::distinct_waste() const {
  std::vector<std::tuple<std::size_t, Time, bool, double, double>> edges;
  for (const EnergyUse& use : uses) {
    edges.emplace_back(use.line, use.span.from, false, use.joules_before, use.waste_share);
    edges.emplace_back(use.line, use.span.to, true, use.joules_after, use.waste_share);
  }
  std::sort(edges.begin(), edges.end());
  std::multiset<double> open_shares;
  double waste = 0;
  for (double before = 0; const auto& [line, time, is_end, joules, share] : edges) {
    if (!open_shares.empty()) waste += *open_shares.rbegin() * (joules - before);
    before = joules;
    is_end ? open_shares.erase(open_shares.find(share)) : open_shares.insert(share);
  }
  return waste;
}

double Peers::expected_watts(const Reading& from, const Reading& to) {
  if (span_.from == from.time && span_.to == to.time) return watts_;
  span_ = {from.time, to.time};
  std::vector<double> known;
  for (const LineGroup& group : groups_) {
    if (const double watts = mean_watts(group, from, to); !std::isnan(watts) && !is_guessed(group, from, to))
      known.push_back(watts);
  }
  std::sort(known.begin(), known.end());
  // Under one load, a node may draw a tenth less than the upper quartile does, and the busiest a tenth more.
  constexpr double likeness = 0.9;
  return watts_ =
             known.empty() ? std::nan("") : likeness * std::max(known[known.size() * 3 / 4], likeness * known.back());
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
