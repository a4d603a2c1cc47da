#include "cli/check_options.hpp"

#include <algorithm>

#include "cli/setters.hpp"
#include "drivers/base/text.hpp"
#include "drivers/transport/port_name.hpp"

namespace powermeter::cli {
namespace {

constexpr std::size_t largest_rules_bytes = std::size_t{1} << 20U;
constexpr std::size_t largest_jobs_bytes = 100'000'000;

TimeZone zone_of_jobs(const std::string& name) try {
  return name.empty() ? TimeZone::local() : TimeZone::named(name);
} catch (const InputError& error) {
  throw InputError(std::string("--zone: ") + error.what());
}

}  // namespace

Command::Group CheckArguments::options() {
  return {"Rules and jobs",
          {
              {"--rules", "FILE", "The rules, or `default` (the default with the watts below); give it again for more",
               add_text(rules), true},
              {"--pattern", "FILE", "Find this pattern of `powermeter learn`; give it again for more",
               add_text(patterns), true},
              {"--idle-watts", "W", "What an idle node draws,", set_number(idle_watts, 0, 1e9)},
              {"--peak-watts", "W", "and one at full load", set_number(peak_watts, 0, 1e9)},
              {"--nodes", "LIST", "With no jobs: `lines`, or names such as node[1-4] (default: a log is a node)",
               set_text(nodes)},
              {"--jobs", "FILE", "Take each job of this output of `sacct -P` on its own nodes", set_text(jobs)},
              {"--zone", "ZONE", "Of the jobs' times, such as UTC or Europe/Berlin (default: local)", set_text(zone)},
          }};
}

bool CheckArguments::are_given() const {
  return !rules.empty() || !patterns.empty() || idle_watts || peak_watts || !nodes.empty() || !jobs.empty() ||
         !zone.empty();
}

NamedPaths CheckArguments::inputs() const {
  NamedPaths paths{{"--jobs", jobs}};
  for (const std::string& path : rules) paths.emplace_back("--rules", path);
  for (const std::string& path : patterns) paths.emplace_back("--pattern", path);
  return paths;
}

check::CheckRequest CheckArguments::load(ReportRequest& logs) const {
  check::CheckRequest request{.nodes = nodes};
  if (idle_watts.has_value() != peak_watts.has_value()) throw InputError("--idle-watts and --peak-watts go together");
  if (idle_watts && peak_watts) request.watts = {*idle_watts, *peak_watts};
  if (request.watts && request.watts->idle >= request.watts->peak)
    throw InputError("--idle-watts must be below --peak-watts");
  if (!jobs.empty() && !nodes.empty()) throw InputError("--nodes does not go with --jobs, which name their own");
  if (jobs.empty() && !zone.empty()) throw InputError("--zone needs --jobs");
  if (!nodes.empty()) check::expand_node_list(nodes);

  std::vector<std::string> paths = rules;
  paths.insert(paths.end(), patterns.begin(), patterns.end());
  if (paths.empty() && request.watts) paths = {"default"};
  if (paths.empty() && jobs.empty())
    throw InputError("give --rules or --pattern, or --idle-watts and --peak-watts for the default rules");
  std::vector<check::RuleFile> files;
  files.reserve(paths.size());
  for (const std::string& path : paths) {
    files.push_back(path == "default"
                        ? check::RuleFile{std::string(check::default_rules_name), std::string(check::default_rules())}
                        : check::RuleFile{path, read_file(path, largest_rules_bytes)});
  }
  request.rules = check::parse_rules(files);
  for (const check::Rule& rule : request.rules) {
    if (rule.threshold.unit != check::Threshold::Unit::load || request.watts) continue;
    throw InputError(rule.place + ": [" + printable(rule.name) +
                     "] is scaled to a node, so give --idle-watts and --peak-watts");
  }
  if (!nodes.empty()) logs.group_of = check::group_by_node(request);
  if (jobs.empty()) return request;

  request.jobs = check::parse_jobs(read_file(jobs == "-" ? "/dev/stdin" : jobs, largest_jobs_bytes),
                                   jobs == "-" ? "standard input" : jobs, zone_of_jobs(zone));
  logs.group_of = check::group_by_node(request);
  // A daemon may have months more.
  if (!logs.from &&
      std::any_of(logs.logs.begin(), logs.logs.end(), [](const std::string& log) { return PortName(log).is_daemon(); }))
    logs.from = {TimeSpec::Base::epoch, request.jobs.front().span.from.time_since_epoch()};
  return request;
}

void fit_window_to_jobs(const check::CheckRequest& checks, ReportRequest& logs) {
  if (checks.jobs.empty()) return;
  Time end = Time::min();
  for (const check::Job& job : checks.jobs) end = std::max(end, job.span.to);
  if (!logs.from) logs.from = {TimeSpec::Base::epoch, checks.jobs.front().span.from.time_since_epoch()};
  if (!logs.to && end != Time::max()) logs.to = {TimeSpec::Base::epoch, end.time_since_epoch()};
}

}  // namespace powermeter::cli
