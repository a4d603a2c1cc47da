#include "analysis/check/inspection.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace powermeter::check {
namespace {

double usual_watts(const LineGroup& lines, const Reading& from, const Reading& to) {
  double watts = 0;
  for (const std::size_t line : lines) watts += (to.lines[line] - from.lines[line]).mean_watts();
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

void Inspection::add(const Slice& slice, const Span& part) {
  Cover total;
  double watts = 0;
  for (const std::size_t column : columns_) {
    const Cover& cover = slice.cover(column);
    if (cover.counted() > 0) watts += slice.watts[column];
    total.measured = std::min(total.measured + cover.counted(), 1.0);
  }
  any_line_.add(0, static_cast<double>(part.length().count()), total);
  // A row that reaches into several readings is still one value.
  const bool is_new = slice.rows > 1 || slice.span.to != last_slice_;
  if (total.measured > 0 && slice.rows > 0 && is_new)
    watts_.add(watts, std::max<std::uint64_t>(rows_in(slice, part), 1));
  last_slice_ = slice.span.to;
}

void Inspection::add(const ReadingPtr& reading) {
  // The rows of several meters do not coincide, so their steps have to do.
  if (!only_meter_) {
    if (const double watts = mean_watts(lines_, *last_, *reading); !std::isnan(watts)) watts_.add(watts);
    double counted = 0;
    for (const std::size_t line : lines_)
      counted = std::max(counted, (reading->lines[line] - last_->lines[line]).counted());
    any_line_.add(0, counted);
  }
  last_ = reading;
  for (const auto& watcher : watchers_) watcher->add(reading);
}

Subject Inspection::finish() {
  if (subject_.span.to == Time::max()) subject_.span.to = last_->time;
  MeterSums sums;
  sums.micros = static_cast<double>((last_->time - first_->time).count());
  sums.total += any_line_;
  for (const std::size_t line : lines_) sums.lines.emplace_back() += last_->lines[line] - first_->lines[line];
  const MeterFigures figures = figures_of(sums, seconds_between(subject_.span.from, subject_.span.to));
  subject_.total = figures.sum;
  subject_.has_line_holes = std::any_of(figures.lines.begin(), figures.lines.end(), [&](const LineFigures& line) {
    return line.is_column && line.in_holes > figures.sum.in_holes;
  });
  if (watts_.count() > 0) subject_.total.percentiles = watts_.percentiles();

  FindingSet found;
  for (const auto& watcher : watchers_) watcher->end(last_, found);
  subject_.waste_joules = found.distinct_joules();
  subject_.findings = std::move(found.findings);
  return std::move(subject_);
}

void Inspection::note_rules(std::vector<bool>& was_applied) const {
  std::vector<const RuleWatcher*> left;
  left.reserve(watchers_.size());
  for (const auto& watcher : watchers_) left.push_back(watcher.get());
  while (!left.empty()) {
    const RuleWatcher& watcher = *left.back();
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
