#include "analysis/check/check.hpp"

#include <algorithm>
#include <list>
#include <set>
#include <tuple>
#include <utility>

#include <fmt/format.h>

#include "analysis/check/inspection.hpp"
#include "analysis/results/quality_warnings.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::check {
namespace {

std::chrono::microseconds finest_step(const std::vector<Rule>& rules) {
  std::chrono::microseconds step = std::chrono::seconds(1);
  for (const Rule& rule : rules) step = std::min(step, rule.step);
  return step;
}

void note_sharing(Subject& subject, const std::string& other) {
  constexpr std::size_t most_named = 10;
  std::vector<std::string>& others = subject.shared_with;
  if (others.size() < most_named && std::count(others.begin(), others.end(), other) == 0) others.push_back(other);
}

class CheckPass {
 public:
  CheckPass(LogSet& logs, const CheckRequest& request, std::vector<bool>& was_applied)
      : was_applied_(was_applied),
        logs_(logs),
        request_(request),
        machine_(logs),
        source_(logs, finest_step(request.rules)),
        jobs_(jobs_on_rows()),
        waiting_(jobs_),
        on_meter_(logs.meters.size()),
        on_line_(machine_.line_names().size()) {}

  std::vector<Subject> run() {
    const Time began = source_.current()->time;
    if (request_.jobs.empty()) {
      const Time from = logs_.limits.from == Time::min() ? began : logs_.limits.from;
      begin({.id = logs_.title(), .span = {from, logs_.limits.to}}, nodes_of_logs());
    } else {
      // So that a mistake in the rules shows before any job does.
      static_cast<void>(machine_.watchers(request_.rules, {}, request_.watts));
    }
    const ReadingSource::SliceSink count_slice = [&](std::size_t meter, const Slice& slice, const Span& part) {
      for (Inspection* const inspection : on_meter_[meter]) inspection->add(slice, part);
    };
    for (Time stop = change_jobs(); !(open_.empty() && waiting_.empty()) && source_.advance(stop, count_slice);) {
      for (Inspection& inspection : open_) {
        // The edges of other jobs must not change a job's steps.
        if (!source_.was_stopped() || source_.current()->time >= inspection.subject().span.to)
          inspection.add(source_.current());
      }
      if (source_.current()->time >= stop) stop = change_jobs();
    }
    while (!open_.empty()) end(open_.begin());

    if (!request_.jobs.empty()) account_for_jobs(began);
    return std::move(subjects_);
  }

 private:
  /// Each goes by the clock of its first measured node.
  std::vector<Job> jobs_on_rows() {
    std::vector<Job> jobs = request_.jobs;
    const auto was_stepped = [](const LogSet::Meter& meter) { return !meter.clock.leads.empty(); };
    if (std::none_of(logs_.meters.begin(), logs_.meters.end(), was_stepped)) return jobs;
    for (Job& job : jobs) {
      const std::vector<Node> nodes = machine_.nodes_named(expand_node_list(job.node_list));
      if (nodes.empty()) continue;
      const LogSet::Meter& meter = logs_.meters[machine_.place_of(nodes.front().lines.front()).first];
      job.span = {logs_.on_rows(job.span.from, meter), logs_.on_rows(job.span.to, meter)};
    }
    std::stable_sort(jobs.begin(), jobs.end(), [](const Job& a, const Job& b) { return a.span.from < b.span.from; });
    return jobs;
  }

  std::vector<Node> nodes_of_logs() {
    if (request_.nodes.empty()) return machine_.node_for_each_meter();
    if (request_.nodes == "lines") return machine_.node_for_each_line();
    const std::vector<std::string> names = expand_node_list(request_.nodes);
    std::vector<Node> nodes = machine_.nodes_named(names);
    if (nodes.size() < names.size()) {
      const auto is_absent = [&](const std::string& name) { return machine_.nodes_named({name}).empty(); };
      logs_.warn({"nodes_unmeasured",
                  fmt::format("{} lacks {} of --nodes, such as {}", logs_.title(), names.size() - nodes.size(),
                              printable(*std::find_if(names.begin(), names.end(), is_absent))),
                  true});
    }
    if (nodes.empty())
      throw InputError(fmt::format("--nodes: {} has none of them; {}", logs_.title(), describe_lines()));
    return nodes;
  }

  [[nodiscard]] std::string describe_lines() const {
    return "a line or a log must be named after its node, and the lines are " +
           printable(fmt::format("{}", fmt::join(machine_.line_names(), ", ")), 300);
  }

  /// Ends and begins those that are due. Returns when the next is.
  Time change_jobs() {
    const Time now = source_.current()->time;
    for (auto inspection = open_.begin(); inspection != open_.end();)
      inspection = inspection->subject().span.to <= now ? end(inspection) : std::next(inspection);
    for (; !waiting_.empty() && waiting_.front().span.from <= now; waiting_ = waiting_.subspan(1)) {
      if (waiting_.front().span.to > now) begin_job(waiting_.front());
    }
    Time next = waiting_.empty() ? Time::max() : waiting_.front().span.from;
    for (Inspection& inspection : open_) next = std::min(next, inspection.subject().span.to);
    return next;
  }

  void begin_job(const Job& job) {
    const std::vector<std::string> names = expand_node_list(job.node_list);
    std::vector<Node> nodes = machine_.nodes_named(names);
    if (!nodes.empty()) {
      begin({job.id, job.name, job.user, job.span, names.size(), 0, job.span.to == Time::max()}, std::move(nodes));
    } else if (unmeasured_++ == 0) {
      unmeasured_node_ = names.front();
    }
  }

  void begin(Subject subject, std::vector<Node> nodes) {
    subject.measured_nodes = nodes.size();
    subject.nodes = std::max(subject.nodes, nodes.size());
    for (const Node& node : nodes) {
      if (machine_.place_of(node.lines.front()).first == machine_.place_of(node.lines.back()).first ||
          std::exchange(has_split_node_, true))
        continue;
      logs_.warn(
          {"node_in_several_logs",
           fmt::format(
               "the node {} has lines in several logs, which are added up; if one holds another, choose with --lines",
               printable(node.name))});
    }
    Inspection& inspection = open_.emplace_back(std::move(subject), std::move(nodes), machine_, request_.rules,
                                                request_.watts, source_.current());
    inspection.note_rules(was_applied_);
    if (const std::optional<std::size_t> meter = inspection.only_meter()) on_meter_[*meter].push_back(&inspection);
    for (const std::size_t line : inspection.lines()) {
      for (Inspection* const other : on_line_[line]) {
        note_sharing(inspection.subject(), other->subject().id);
        note_sharing(other->subject(), inspection.subject().id);
      }
      on_line_[line].push_back(&inspection);
    }
  }

  std::list<Inspection>::iterator end(std::list<Inspection>::iterator inspection) {
    if (const std::optional<std::size_t> meter = inspection->only_meter()) std::erase(on_meter_[*meter], &*inspection);
    for (const std::size_t line : inspection->lines()) std::erase(on_line_[line], &*inspection);
    const std::optional<std::pair<std::string, double>> misfit =
        request_.watts ? inspection->misfit(*request_.watts) : std::nullopt;
    const Subject& subject = subjects_.emplace_back(inspection->finish());
    if (misfit && !std::exchange(has_misfit_, true)) {
      logs_.warn(
          {"watts_do_not_fit",
           fmt::format(
               "in {}{}, '{}' draws {} W, which does not fit --idle-watts and --peak-watts{}",
               request_.jobs.empty() ? "" : "job ", printable(subject.id, 200), printable(misfit->first),
               format_amount(misfit->second),
               request_.jobs.empty() && request_.nodes.empty() ? "; if each line is a node, give --nodes lines" : "")});
    }
    if (request_.jobs.empty() && (subject.total.in_holes > 0 || subject.has_line_holes)) {
      logs_.warn(
          {"short_coverage",
           fmt::format(
               "{} has a coverage of only {}, and its holes are not checked; a rule's `for` begins anew after each",
               subject.id, format_coverage(subject.total.coverage)),
           true});
    } else if (request_.jobs.empty() && subject.total.estimated > 0) {
      logs_.warn(
          {"estimated", fmt::format("{} has a coverage of {}", subject.id, describe_coverage(subject.total)), true});
    }
    return open_.erase(inspection);
  }

  void account_for_jobs(Time began) {
    if (subjects_.empty() && unmeasured_ > 0)
      throw InputError(
          fmt::format("no job has a measured node, such as {}; {}", printable(unmeasured_node_), describe_lines()));
    if (subjects_.empty()) {
      throw InputError(
          fmt::format("no job ran while the rows do: those begin at {}, and the jobs start from {} to {}; check --zone",
                      format_time(began), format_time(request_.jobs.front().span.from),
                      format_time(request_.jobs.back().span.from)));
    }
    const auto warn_of = [&](const char* code, std::size_t count, std::string_view what, bool fails_strict = false) {
      if (count > 0) logs_.warn({code, fmt::format("{} {}", count_of(count, "job"), what), fails_strict});
    };
    const auto where = [&](auto holds) {
      return static_cast<std::size_t>(std::count_if(subjects_.begin(), subjects_.end(), holds));
    };
    warn_of("jobs_left_out", request_.jobs.size() - subjects_.size() - unmeasured_,
            "left out, being outside the time of the rows");
    warn_of("jobs_left_out", unmeasured_, "left out, having no measured node, such as " + printable(unmeasured_node_));
    warn_of("short_coverage", where([](const Subject& job) { return job.total.in_holes > 0; }),
            "with short coverage: holes and time outside the rows are not counted, and a rule's `for` begins anew "
            "after a hole",
            true);
    warn_of("short_coverage", where([](const Subject& job) { return job.has_line_holes; }),
            "with lines that lack values for some of the time, which has no energy", true);
    warn_of("estimated", where([](const Subject& job) { return job.total.estimated > 0; }),
            "with missing values, whose energy is estimated from the next one", true);
    warn_of("nodes_unmeasured", where([](const Subject& job) { return job.measured_nodes < job.nodes; }),
            "with nodes that are not measured, and not counted");
    warn_of("shared_node", where([](const Subject& job) { return !job.shared_with.empty(); }),
            "sharing a node: each is given all of its energy");
  }

  std::vector<bool>& was_applied_;
  LogSet& logs_;
  const CheckRequest& request_;
  Machine machine_;
  ReadingSource source_;
  std::vector<Job> jobs_;
  std::span<const Job> waiting_;
  std::list<Inspection> open_;
  std::vector<std::vector<Inspection*>> on_meter_;
  std::vector<std::vector<Inspection*>> on_line_;
  std::vector<Subject> subjects_;
  std::size_t unmeasured_ = 0;
  std::string unmeasured_node_;
  bool has_split_node_ = false;
  bool has_misfit_ = false;
};

void rank(Verdict& verdict) {
  std::stable_sort(verdict.subjects.begin(), verdict.subjects.end(), [](const Subject& a, const Subject& b) {
    return std::tie(a.waste_joules, a.total.joules) > std::tie(b.waste_joules, b.total.joules);
  });
  for (Subject& subject : verdict.subjects) {
    // A watcher gives each finding before those of its children, so the families are sorted whole.
    std::vector<std::vector<Finding>> families;
    for (Finding& finding : std::exchange(subject.findings, {})) {
      if (verdict.rules[finding.rule].depth == 0 || families.empty()) families.emplace_back();
      families.back().push_back(std::move(finding));
    }
    std::stable_sort(families.begin(), families.end(),
                     [](const auto& a, const auto& b) { return a.front().span.from < b.front().span.from; });
    for (const std::vector<Finding>& family : families)
      subject.findings.insert(subject.findings.end(), family.begin(), family.end());
  }
}

}  // namespace

Checker::Checker(const CheckRequest& request) : request_(request), was_applied_(request.rules.size()) {
  Verdict& verdict = report_.verdict;
  verdict.has_jobs = !request.jobs.empty();
  for (const Rule& rule : request.rules) {
    Verdict::RuleText& text = verdict.rules.emplace_back(
        Verdict::RuleText{rule.name, rule.parent ? request.rules[*rule.parent].name : "", rule.advice});
    for (std::optional<std::size_t> at = rule.parent; at; at = request.rules[*at].parent) ++text.depth;
  }
}

void Checker::add(const ReportRequest& logs) {
  LogSet opened(logs);
  for (Subject& subject : CheckPass(opened, request_, was_applied_).run())
    report_.verdict.subjects.push_back(std::move(subject));
  report_.warnings.insert(report_.warnings.end(), opened.warnings.begin(), opened.warnings.end());
}

CheckReport Checker::finish() {
  for (std::size_t index = 0; index < was_applied_.size(); ++index) {
    const Rule& rule = request_.rules[index];
    // The default rules are for any number of nodes.
    if (was_applied_[index] || rule.place.starts_with(default_rules_name) || report_.verdict.subjects.empty()) continue;
    report_.warnings.push_back(
        {"rule_unused",
         fmt::format("{}: [{}] was never tested, since no job or log has enough of its lines or nodes; see --nodes",
                     rule.place, printable(rule.name))});
  }
  rank(report_.verdict);
  return std::move(report_);
}

std::function<std::string(const std::string&)> group_by_node(const CheckRequest& request) {
  std::set<std::string_view> lists;
  if (!request.nodes.empty()) lists.insert(request.nodes);
  for (const Job& job : request.jobs) lists.insert(job.node_list);
  std::set<std::string> nodes;
  for (const std::string_view list : lists) {
    for (const std::string& name : expand_node_list(list)) nodes.insert(to_lower(name));
  }
  return [nodes = std::make_shared<std::set<std::string>>(std::move(nodes))](const std::string& path) {
    std::string key = path.substr(0, path.rfind('/') + 1);
    for (const std::string& name : names_in_path(path)) key += nodes->contains(name) ? "\n" + name : "";
    return key;
  };
}

}  // namespace powermeter::check
