#include "analysis/check/check.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/format.h>

#include "analysis/check/job_pass.hpp"
#include "analysis/check/node_list.hpp"
#include "analysis/results/quality_warnings.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::check {
namespace {

std::vector<Node> nodes_to_check(const CheckRequest& request, const Machine& machine, LogSet& logs) {
  if (!request.jobs.jobs.empty()) return machine.named_nodes();
  if (request.nodes.empty()) return machine.node_for_each_meter();
  if (request.nodes == "lines") return machine.node_for_each_line();
  const std::vector<std::string> names = NodeList(request.nodes).names();
  std::set<std::string> absent(names.begin(), names.end());
  std::vector<Node> nodes = machine.named_nodes();
  std::erase_if(nodes, [&](const Node& node) { return absent.erase(to_lower(node.name)) == 0; });
  if (nodes.empty())
    throw InputError(fmt::format("--nodes: {} has none of them; {}", logs.title(), machine.describe_lines()));
  if (!absent.empty())
    logs.warn(
        {"nodes_unmeasured",
         fmt::format("{} lacks {} of --nodes, such as {}", logs.title(), absent.size(), printable(*absent.begin())),
         true});
  return nodes;
}

Subject check_whole(Inspector& inspector, std::vector<Node> nodes) {
  LogSet& logs = inspector.logs;
  const Time from = logs.limits.from == Time::min() ? inspector.reading()->time : logs.limits.from;
  std::unique_ptr<Inspection> inspection =
      inspector.begin({{logs.title()}, {from, logs.limits.to}}, std::move(nodes), true);
  while (inspector.advance(logs.limits.to)) {
  }
  Subject subject = inspector.end(std::move(inspection));
  if (subject.total.in_holes > 0 || subject.has_line_holes) {
    logs.warn({"short_coverage",
               fmt::format(
                   "{} has a coverage of only {}, and its holes are not checked; a rule's `for` begins anew after each",
                   subject.facts.id, format_coverage(subject.total.coverage)),
               true});
  } else if (subject.total.estimated > 0) {
    logs.warn({"estimated", fmt::format("{} has a coverage of {}", subject.facts.id, describe_coverage(subject.total)),
               true});
  }
  return subject;
}

/// Such as "90.0 W", or "88.0 to 94.0 W".
std::string describe_range(const std::vector<Subject>& subjects, double NodeWatts::*level) {
  double least = std::nan("");
  double most = std::nan("");
  for (const Subject& subject : subjects) {
    least = std::fmin(least, subject.watts.*level);
    most = std::fmax(most, subject.watts.*level);
  }
  return fixed(least, 1) + (fixed(least, 1) == fixed(most, 1) ? "" : " to " + fixed(most, 1)) + " W";
}

}  // namespace

bool CheckRequest::must_find_watts() const {
  const auto has_load = [](const Rule& rule) { return rule.threshold.unit == Threshold::Unit::load; };
  return !(idle_watts && peak_watts) && std::any_of(rules.begin(), rules.end(), has_load);
}

Checker::Checker(const CheckRequest& request) : request_(request), was_applied_(request.rules.size()) {
  Verdict& verdict = report_.verdict;
  verdict = {!request.jobs.jobs.empty(), request.group_by, request.price, request.co2_grams, request.jobs.left_out};
  report_.warnings = request.jobs.warnings;
  for (const Rule& rule : request.rules) {
    Verdict::RuleText& text = verdict.rules.emplace_back(
        Verdict::RuleText{rule.name, rule.parent ? request.rules[*rule.parent].name : "", rule.advice});
    for (std::optional<std::size_t> at = rule.parent; at; at = request.rules[*at].parent) ++text.depth;
  }
}

void Checker::add(const ReportRequest& logs) {
  WattsSurvey survey(request_.idle_watts, request_.peak_watts);
  if (request_.must_find_watts()) {
    if (!std::all_of(logs.logs.begin(), logs.logs.end(), can_read_twice))
      throw InputError("finding a node's watts needs a file and not a pipe; give --idle-watts and --peak-watts");
    LogSet first_look(logs);
    survey.look_at(first_look, nodes_to_check(request_, Machine(first_look), first_look));
  }
  LogSet opened(logs);
  Inspector inspector(opened, request_, survey, was_applied_);
  if (report_.verdict.has_jobs) {
    follow_jobs(request_, inspector, report_.verdict);
  } else {
    std::vector<Node> nodes = nodes_to_check(request_, inspector.machine, opened);
    has_node_of_several_lines_ =
        has_node_of_several_lines_ || (request_.nodes.empty() && nodes.front().lines.size() > 1);
    report_.verdict.subjects.push_back(check_whole(inspector, std::move(nodes)));
  }
  for (Warning& warning : opened.warnings) {
    // Each job has a total of its own.
    const auto has_total = [](const Subject& subject) { return !std::isnan(subject.total.joules); };
    const std::vector<Subject>& subjects = report_.verdict.subjects;
    const bool is_moot = !inspector.machine.has_total() && warning.code == "total_withheld" &&
                         request_.group_by.empty() && report_.verdict.has_jobs &&
                         std::all_of(subjects.begin(), subjects.end(), has_total);
    if (!is_moot) report_.warnings.push_back(std::move(warning));
  }
}

CheckReport Checker::finish() {
  std::vector<Subject>& subjects = report_.verdict.subjects;
  for (std::size_t index = 0; index < was_applied_.size(); ++index) {
    const Rule& rule = request_.rules[index];
    // The default rules are for any number of nodes.
    if (was_applied_[index] || rule.place.starts_with(default_rules_name) || subjects.empty()) continue;
    report_.warnings.push_back(
        {"rule_unused",
         fmt::format("{}: [{}] was never tested, since no job or log has enough of its lines or nodes; see --nodes",
                     rule.place, printable(rule.name))});
  }
  if (request_.must_find_watts()) {
    report_.warnings.push_back(Warning::note(fmt::format(
        "By the logs, a node is taken to draw {} when idle and {} at its peak; --idle-watts and --peak-watts set "
        "those{}",
        describe_range(subjects, &NodeWatts::idle), describe_range(subjects, &NodeWatts::peak),
        has_node_of_several_lines_ ? ". A log counts as one node; if each line is a node, give --nodes lines" : "")));
  }
  std::stable_sort(subjects.begin(), subjects.end(), [](const Subject& a, const Subject& b) {
    return std::pair(for_ranking(a.waste_joules), for_ranking(a.total.joules)) >
           std::pair(for_ranking(b.waste_joules), for_ranking(b.total.joules));
  });
  return std::move(report_);
}

NodeFilter nodes_named_by(const CheckRequest& request) {
  std::set<std::string> lists;
  if (!request.nodes.empty()) lists.insert(request.nodes);
  for (const Job& job : request.jobs.jobs) lists.insert(job.facts.node_list);
  if (lists.empty()) return {};
  return [lists =
              std::make_shared<std::vector<NodeList>>(lists.begin(), lists.end())](const std::set<std::string>& names) {
    std::set<std::string> nodes;
    for (const NodeList& list : *lists) nodes.merge(list.find_in(names));
    return nodes;
  };
}

}  // namespace powermeter::check
