#include "analysis/check/inspection.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "analysis/check/merge_findings.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::check {
namespace {

std::chrono::microseconds finest_step(const std::vector<Rule>& rules) {
  std::chrono::microseconds step = std::chrono::seconds(1);
  for (const Rule& rule : rules) step = std::min(step, rule.step);
  return step;
}

}  // namespace

Inspection::Inspection(Subject subject, std::vector<Node> nodes, const Machine& machine, const std::vector<Rule>& rules,
                       const ReadingPtr& first)
    : subject_(std::move(subject)),
      nodes_(std::move(nodes)),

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
  if (!subject_.is_inspected) return;
  if (meters.size() == 1) only_meter_ = *meters.begin();
  watchers_ = machine.watchers(rules, nodes_, subject_.watts, subject_.facts.suspended);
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

Subject Inspection::finish(const std::vector<Rule>& rules) {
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
  if (watts_.count() > 0 && subject_.is_inspected) subject_.total.percentiles = watts_.percentiles();

  FindingSet found;
  for (const auto& watcher : watchers_) watcher->end(last_, found);
  subject_.waste_joules = subject_.is_inspected ? found.distinct_waste() : std::nan("");
  subject_.findings = merge_findings(std::move(found.findings), rules);
  if (!std::all_of(nodes_.begin(), nodes_.end(), std::mem_fn(&Node::has_total))) {
    subject_.total.withhold();
    subject_.take_share(std::nan(""));
  }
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

std::optional<std::pair<std::string, double>> Inspection::misfit() const {
  const NodeWatts& watts = subject_.watts;
  for (const Node& node : nodes_) {
    const double mean = usual_watts(node.lines, *first_, *last_);
    if (mean > 1.1 * watts.peak || (mean > 0 && mean < 0.8 * watts.idle)) return std::pair(node.name, mean);
  }
  return std::nullopt;
}

Inspector::Inspector(LogSet& log_set, const CheckRequest& request, const WattsSurvey& survey,
                     std::vector<bool>& was_applied)
    : logs(log_set),
      machine(logs),
      request_(request),
      survey_(survey),
      was_applied_(was_applied),
      source_(logs, finest_step(request.rules)),
      on_meter_(logs.meters.size()) {
  // So that a mistake in the rules shows before any job does.
  machine.check_rules(request.rules);
}

std::unique_ptr<Inspection> Inspector::begin(Subject subject, std::vector<Node> nodes, bool is_followed) {
  subject.measured_nodes = nodes.size();
  subject.nodes = std::max(subject.nodes, nodes.size());
  subject.is_inspected = is_followed;
  if (request_.must_find_watts() || (request_.idle_watts && request_.peak_watts))
    subject.watts = survey_.watts_of(nodes);
  auto inspection =
      std::make_unique<Inspection>(std::move(subject), std::move(nodes), machine, request_.rules, reading());
  inspection->note_rules(was_applied_);
  if (is_followed) followed_.push_back(inspection.get());
  if (const std::optional<std::size_t> meter = inspection->only_meter()) on_meter_[*meter].push_back(inspection.get());
  return inspection;
}

bool Inspector::advance(Time stop) {
  const auto count_slice = [&](std::size_t meter, const Slice& slice, const Span& part) {
    for (Inspection* const inspection : on_meter_[meter]) inspection->add(slice, part);
  };
  if (!source_.advance(stop, count_slice)) return false;
  for (Inspection* const inspection : followed_) {
    // The edges of other jobs must not change a job's steps.
    if (!source_.was_stopped() || reading()->time >= inspection->subject().span.to) inspection->add(reading());
  }
  return true;
}

Subject Inspector::end(std::unique_ptr<Inspection> inspection) {
  if (const std::optional<std::size_t> meter = inspection->only_meter())
    std::erase(on_meter_[*meter], inspection.get());
  if (inspection->subject().is_inspected) {
    std::erase(followed_, inspection.get());
  } else {
    inspection->add(reading());
  }
  const std::optional<std::pair<std::string, double>> misfit =
      request_.idle_watts && request_.peak_watts ? inspection->misfit() : std::nullopt;
  Subject subject = inspection->finish(request_.rules);
  if (misfit && !std::exchange(has_misfit_, true)) {
    const bool has_jobs = !request_.jobs.jobs.empty();
    logs.warn({"watts_do_not_fit",
               fmt::format("in {}{}, '{}' draws {} W, which does not fit --idle-watts and --peak-watts{}",
                           has_jobs ? "job " : "", printable(subject.facts.id, 200), printable(misfit->first),
                           format_amount(misfit->second),
                           !has_jobs && request_.nodes.empty() ? "; if each line is a node, give --nodes lines" : "")});
  }
  return subject;
}

}  // namespace powermeter::check
