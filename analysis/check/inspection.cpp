#include "analysis/check/inspection.hpp"

#include <algorithm>
#include <set>

namespace powermeter::check {
namespace {

/// Over the time that each line covers, as `report` has it.
double usual_watts(const LineGroup& lines, const Reading& from, const Reading& to) {
  double watts = 0;
  for (const std::size_t line : lines)
    watts += (to.lines[line].joules - from.lines[line].joules) /
             to_seconds(to.lines[line].covered - from.lines[line].covered);
  return watts;
}

}  // namespace

Inspection::Inspection(Subject subject, std::vector<Node> nodes, const Machine& machine, const std::vector<Rule>& rules,
                       const std::optional<NodeWatts>& watts, const ReadingPtr& first)
    : subject_(std::move(subject)),
      nodes_(std::move(nodes)),
      watchers_(machine.watchers(rules, nodes_, watts)),
      first_(first),
      last_(first) {
  std::set<std::size_t> lines;
  std::set<std::size_t> meters;
  for (const Node& node : nodes_) lines.insert(node.lines.begin(), node.lines.end());
  lines_.assign(lines.begin(), lines.end());
  for (const std::size_t line : lines_) {
    meters.insert(machine.place_of(line).first);
    columns_.push_back(machine.place_of(line).second);
  }
  if (meters.size() == 1) only_meter_ = *meters.begin();
  for (const auto& watcher : watchers_) watcher->add(first);
}

void Inspection::count(double watts) {
  if (std::isnan(watts)) return;
  watts_.add(watts);
  watts_.coarsen_past(65536);
}

void Inspection::add(const Slice& slice) {
  if (std::exchange(last_slice_, slice.span.to) == slice.span.to) return;
  double watts = 0;
  for (const std::size_t column : columns_) watts += slice.watts[column];
  count(watts);
}

void Inspection::add(const ReadingPtr& reading) {
  // The rows of several meters do not coincide.
  if (!only_meter_) count(mean_watts(lines_, *last_, *reading));
  last_ = reading;
  for (const auto& watcher : watchers_) watcher->add(reading);
}

Subject Inspection::finish() {
  if (subject_.span.to == Time::max()) subject_.span.to = last_->time;
  std::chrono::microseconds covered = subject_.span.to - subject_.span.from;
  for (const std::size_t line : lines_) {
    subject_.joules += last_->lines[line].joules - first_->lines[line].joules;
    covered = std::min(covered, last_->lines[line].covered - first_->lines[line].covered);
  }
  subject_.coverage = covered.count() > 0 ? to_seconds(covered) / to_seconds(subject_.span.to - subject_.span.from) : 0;
  subject_.mean_watts = usual_watts(lines_, *first_, *last_);
  if (watts_.count() > 0) subject_.percentiles = watts_.percentiles();

  Catch found;
  for (const auto& watcher : watchers_) watcher->end(last_, found);
  subject_.waste_joules = found.distinct_joules();
  subject_.findings = std::move(found.findings);
  return std::move(subject_);
}

void Inspection::note_rules(std::vector<bool>& was_applied) const {
  std::vector<const Watcher*> left;
  left.reserve(watchers_.size());
  for (const auto& watcher : watchers_) left.push_back(watcher.get());
  while (!left.empty()) {
    const Watcher& watcher = *left.back();
    left.pop_back();
    was_applied[watcher.task().index] = true;
    for (const auto& child : watcher.children) left.push_back(child.get());
  }
}

std::optional<std::pair<std::string, double>> Inspection::misfit(const NodeWatts& watts) const {
  for (const Node& node : nodes_) {
    const double mean = usual_watts(node.lines, *first_, *last_);
    if (mean > 1.1 * watts.peak || mean < 0.8 * watts.idle) return std::pair(node.name, mean);
  }
  return std::nullopt;
}

}  // namespace powermeter::check
