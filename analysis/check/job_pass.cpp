#include "analysis/check/job_pass.hpp"

#include <algorithm>
#include <list>
#include <unordered_map>

#include <fmt/core.h>

#include "analysis/check/node_list.hpp"
#include "analysis/check/node_shares.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::check {
namespace {

/// A node's power says little about one of many jobs on it.
constexpr double least_share_for_rules = 0.25;

struct Placement {
  std::size_t all_nodes = 0;
  std::vector<std::size_t> measured{};
};

struct PlacedJob {
  const Job* job = nullptr;
  const Placement* placement = nullptr;
  Span span;  ///< On the clock of the rows.
  double weight = 1;
  double share_of_time = 1;  ///< Of its nodes, if all jobs on one had the same weight.

  double entered = 0;
  std::unique_ptr<Inspection> inspection{};
  std::vector<std::string> shared_with{};

  [[nodiscard]] bool is_crowded() const { return share_of_time < least_share_for_rules - 1e-9; }
};

class JobPass {
 public:
  JobPass(const CheckRequest& request, Inspector& inspector, Verdict& verdict)
      : request_(request),
        inspector_(inspector),
        logs_(inspector.logs),
        verdict_(verdict),
        nodes_(inspector.machine.named_nodes()),
        on_node_(nodes_.size()),
        joules_(nodes_.size(), [this](std::size_t node) { return joules_of(nodes_[node].lines); }),
        is_meter_used_(logs_.meters.size()) {}

  void run() {
    const Time began = now();
    place_jobs();
    find_shares_of_time();
    for (Time stop = change_jobs();
         (stop != Time::max() || !ends_.empty() || !request_.group_by.empty()) && inspector_.advance(stop);) {
      if (now() >= stop) stop = change_jobs();
    }
    while (!ends_.empty()) end_next();
    for (; next_ < jobs_.size(); ++next_) leave_out_by_time(jobs_[next_]);
    refuse_if_none(began);
    warn();
    if (!request_.group_by.empty()) add_groups();
  }

 private:
  [[nodiscard]] Time now() const { return inspector_.reading()->time; }

  [[nodiscard]] double joules_of(const LineGroup& lines) const {
    double joules = 0;
    for (const std::size_t line : lines) joules += inspector_.reading()->lines[line].joules();
    return joules;
  }

  void place_jobs() {
    std::set<std::string> names;
    std::map<std::string, std::size_t> place_of;
    for (const Node& node : nodes_) place_of.emplace(*names.insert(to_lower(node.name)).first, place_of.size());
    const std::vector<Job>& jobs = request_.jobs.jobs;
    goes_by_cpus_ = request_.share != "equal" &&
                    std::all_of(jobs.begin(), jobs.end(), [](const Job& job) { return job.cpus_on_a_node > 0; });
    for (const Job& job : jobs) {
      const auto [known, is_new] = placements_.try_emplace(job.facts.node_list);
      Placement& placement = known->second;
      if (is_new) {
        const NodeList list(job.facts.node_list);
        placement.all_nodes = list.size();
        for (const std::string& name : list.find_in(names)) placement.measured.push_back(place_of[name]);
      }
      if (placement.measured.empty()) {
        unmeasured_.push_back(&job);
        verdict_.left_out.push_back({job.facts.id, "none of its nodes is measured"});
        continue;
      }
      // Each goes by the clock of its first measured node.
      const LogSet::Meter& meter =
          logs_.meters[inspector_.machine.place_of(nodes_[placement.measured.front()].lines.front()).first];
      const auto on_rows = [&](Time time) {
        return time == Time::max() || meter.clock.leads.empty() ? time : logs_.on_rows(time, meter);
      };
      jobs_.push_back(
          {&job, &placement, {on_rows(job.span.from), on_rows(job.span.to)}, goes_by_cpus_ ? job.cpus_on_a_node : 1});
    }
    std::stable_sort(jobs_.begin(), jobs_.end(),
                     [](const PlacedJob& a, const PlacedJob& b) { return a.span.from < b.span.from; });
  }

  void find_shares_of_time() {
    std::vector<std::tuple<Time, bool, PlacedJob*>> changes;
    Time last = now();
    for (const PlacedJob& job : jobs_)
      last = std::max(last, job.span.to == Time::max() ? job.span.from + std::chrono::hours(1) : job.span.to);
    for (PlacedJob& job : jobs_) {
      if (!job.span.is_empty())
        changes.insert(changes.end(), {{job.span.from, true, &job}, {std::min(job.span.to, last), false, &job}});
    }
    std::sort(changes.begin(), changes.end());
    Time time;
    NodeShares seconds(nodes_.size(), [&](std::size_t /*node*/) { return seconds_between(last, time); });
    for (const auto& [at, is_start, job] : changes) {
      time = at;
      const std::vector<std::size_t>& nodes = job->placement->measured;
      if (is_start) {
        job->entered = seconds.enter(nodes, 1);
      } else {
        job->share_of_time = seconds.leave(nodes, 1, job->entered) / static_cast<double>(nodes.size()) /
                             seconds_between(job->span.from, at);
      }
    }
  }

  /// Ends and begins those that are due. Returns when the next is.
  Time change_jobs() {
    while (!ends_.empty() && ends_.begin()->first <= now()) end_next();
    for (; next_ < jobs_.size() && jobs_[next_].span.from <= now(); ++next_)
      jobs_[next_].span.to > now() ? begin(jobs_[next_]) : leave_out_by_time(jobs_[next_]);
    return std::min(next_ < jobs_.size() ? jobs_[next_].span.from : Time::max(),
                    ends_.empty() ? Time::max() : ends_.begin()->first);
  }

  void leave_out_by_time(const PlacedJob& job) {
    outside_.push_back(job.job);
    verdict_.left_out.push_back({job.job->facts.id, "it ran outside the time of the rows"});
  }

  void begin(PlacedJob& job) {
    constexpr std::size_t most_named = 10;
    const auto note_sharing = [](PlacedJob& one, const PlacedJob& other) {
      const std::string& id = other.job->facts.id;
      if (one.shared_with.size() < most_named && std::count(one.shared_with.begin(), one.shared_with.end(), id) == 0)
        one.shared_with.push_back(id);
    };
    std::vector<Node> nodes;
    for (const std::size_t node : job.placement->measured) {
      nodes.push_back(nodes_[node]);
      // In a larger crowd each has its names already.
      for (PlacedJob* const other : std::span(on_node_[node]).first(std::min(on_node_[node].size(), most_named))) {
        note_sharing(job, *other);
        note_sharing(*other, job);
      }
      on_node_[node].push_back(&job);
      for (const std::size_t line : nodes_[node].all_lines)
        is_meter_used_[inspector_.machine.place_of(line).first] = true;
    }
    job.entered = joules_.enter(job.placement->measured, job.weight);
    job.inspection =
        inspector_.begin({job.job->facts, job.span, job.placement->all_nodes}, std::move(nodes), !job.is_crowded());
    ends_.emplace(job.span.to, &job);
  }

  void end_next() {
    PlacedJob& job = *ends_.extract(ends_.begin()).mapped();
    for (const std::size_t node : job.placement->measured) std::erase(on_node_[node], &job);
    const double joules = joules_.leave(job.placement->measured, job.weight, job.entered);
    Subject& subject = verdict_.subjects.emplace_back(inspector_.end(std::move(job.inspection)));
    subject.shared_with = std::move(job.shared_with);
    subject.is_running = job.span.to == Time::max();
    if (!subject.shared_with.empty() && subject.total.joules != 0) subject.take_share(joules / subject.total.joules);
  }

  void refuse_if_none(Time began) const {
    if (!verdict_.subjects.empty()) return;
    if (outside_.empty()) {
      throw InputError(fmt::format("no job has a measured node, such as {}; {}",
                                   printable(NodeList(unmeasured_.front()->facts.node_list).names(1).front()),
                                   inspector_.machine.describe_lines()));
    }
    throw InputError(fmt::format(
        "no job ran while the rows do: those begin at {}, and the jobs start from {} to {}; check --zone",
        format_time(began), format_time(outside_.front()->span.from), format_time(outside_.back()->span.from)));
  }

  void warn_of(const char* code, const std::vector<std::string>& ids, std::string_view what,
               bool fails_strict = false) {
    constexpr std::size_t most_named = 3;
    if (ids.empty()) return;
    logs_.warn({code,
                fmt::format("{} {} ({}{})", count_of(ids.size(), "job"), what,
                            printable(join(std::span(ids).first(std::min(ids.size(), most_named)), ", ")),
                            ids.size() > most_named ? "..." : ""),
                fails_strict});
  }

  void warn() {
    const auto ids_of = [](const std::vector<const Job*>& jobs) {
      std::vector<std::string> ids(jobs.size());
      std::transform(jobs.begin(), jobs.end(), ids.begin(), [](const Job* job) { return job->facts.id; });
      return ids;
    };
    const auto where = [&](auto holds) {
      std::vector<std::string> ids;
      for (const Subject& job : verdict_.subjects) {
        if (holds(job)) ids.push_back(job.facts.id);
      }
      return ids;
    };
    warn_of("jobs_left_out", ids_of(outside_), "left out, being outside the time of the rows");
    warn_of("jobs_left_out", ids_of(unmeasured_), "left out, having no measured node");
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
            goes_by_cpus_ ? "sharing a node, whose energy is split by their CPUs"
            : request_.share == "equal"
                ? "sharing a node, whose energy is split equally"
                : "sharing a node, whose energy is split equally, since the file lacks some jobs' AllocCPUS");
    if (!request_.rules.empty())
      warn_of("not_checked", where([](const Subject& job) { return !job.is_inspected; }),
              "not checked, having under a quarter of their nodes");
    warn_of("suspended", where([](const Subject& job) { return job.facts.suspended > Micros(0); }),
            "suspended for a time: it counts in the joules, since sacct does not say when, and not in the findings");
    std::vector<std::string> unused;
    for (std::size_t meter = 0; meter < logs_.meters.size(); ++meter) {
      if (!is_meter_used_[meter]) unused.push_back(logs_.meters[meter].source->name());
    }
    if (!unused.empty()) logs_.warn({"meter_unused", "no job ran on " + printable(join(unused, ", "), 400)});
  }

  void add_groups() {
    std::map<std::string, Group> groups;
    Group unheld{"(no job)",
                 inspector_.machine.has_total() ? joules_of(inspector_.machine.counted_lines()) : std::nan("")};
    const double all_joules = unheld.joules;
    for (const Subject& job : verdict_.subjects) {
      const std::string& name = request_.group_by == "user" ? job.facts.user : job.facts.account;
      Group& group = groups.try_emplace(name, Group{name.empty() ? "(unnamed)" : name}).first->second;
      group.joules += job.total.joules;
      ++group.jobs;
      unheld.joules -= job.total.joules;
    }
    if (std::fabs(unheld.joules) < 1e-9 * all_joules) unheld.joules = 0;
    for (const auto& entry : groups) verdict_.groups.push_back(entry.second);
    std::stable_sort(verdict_.groups.begin(), verdict_.groups.end(),
                     [](const Group& a, const Group& b) { return for_ranking(a.joules) > for_ranking(b.joules); });
    verdict_.groups.push_back(unheld);
  }

  const CheckRequest& request_;
  Inspector& inspector_;
  LogSet& logs_;
  Verdict& verdict_;
  std::vector<Node> nodes_;
  std::unordered_map<std::string_view, Placement> placements_;
  std::vector<PlacedJob> jobs_;
  std::size_t next_ = 0;
  std::multimap<Time, PlacedJob*> ends_;
  std::vector<std::vector<PlacedJob*>> on_node_;
  NodeShares joules_;
  std::vector<bool> is_meter_used_;
  std::vector<const Job*> unmeasured_;
  std::vector<const Job*> outside_;
  bool goes_by_cpus_ = false;
};

}  // namespace

void follow_jobs(const CheckRequest& request, Inspector& inspector, Verdict& verdict) {
  JobPass(request, inspector, verdict).run();
}

}  // namespace powermeter::check
