#include "cli/check_options.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "cli/setters.hpp"
#include "drivers/base/text.hpp"
#include "drivers/transport/port_name.hpp"

namespace powermeter::cli {
namespace {

constexpr std::size_t largest_rules_bytes = std::size_t{1} << 20U;
constexpr std::size_t largest_jobs_bytes = 100'000'000;

}  // namespace

Command::Group CheckArguments::options() {
  return {"Rules and jobs",
          {
              {"--rules", "FILE", "The rules, or `default`; give it again for more", add_text(rules), true},
              {"--pattern", "FILE", "Find this pattern of `powermeter learn`; give it again for more",
               add_text(patterns), true},
              {"--idle-watts", "W", "What an idle node draws,", set_number(settings.idle_watts, 0, 1e9)},
              {"--peak-watts", "W", "and one at full load (default: as the logs show)",
               set_number(settings.peak_watts, 0, 1e9)},
              {"--nodes", "LIST", "With no jobs: `lines`, or names such as node[1-4] (default: a log is a node)",
               set_text(settings.nodes)},
              {"--jobs", "FILE", "Take each job of this output of `sacct -P` on its own nodes", set_text(jobs)},
              {"--share", "HOW", "Split a shared node by `cpus` (the default, if the jobs have them), or `equal`",
               [this](const std::string& text) {
                 settings.share = to_word(text, {"cpus", "equal"});
               }},
              {"--by", "WHAT", "Add the jobs up by `user` or `account`",
               [this](const std::string& text) {
                 settings.group_by = to_word(text, {"user", "account"});
               }},
              {"--price", "AMOUNT", "With --by: what a kWh costs,", set_number(settings.price, 0, 1e9)},
              {"--co2", "GRAMS", "and its carbon", set_number(settings.co2_grams, 0, 1e9)},
          }};
}

bool CheckArguments::are_given() const {
  return !rules.empty() || !patterns.empty() || settings.idle_watts || settings.peak_watts || !settings.nodes.empty() ||
         !jobs.empty() || !settings.share.empty() || !settings.group_by.empty() || settings.price || settings.co2_grams;
}

NamedPaths CheckArguments::inputs() const {
  NamedPaths paths{{"--jobs", jobs}};
  for (const std::string& path : rules) paths.emplace_back("--rules", path);
  for (const std::string& path : patterns) paths.emplace_back("--pattern", path);
  return paths;
}

check::CheckRequest CheckArguments::load(ReportRequest& logs, bool wants_rules) const {
  check::CheckRequest request = settings;
  if (request.idle_watts && request.peak_watts && request.idle_watts >= request.peak_watts)
    throw InputError("--idle-watts must be below --peak-watts");
  if (!jobs.empty() && !request.nodes.empty())
    throw InputError("--nodes does not go with --jobs, which name their own");
  if (jobs.empty() && !(request.group_by + request.share).empty()) throw InputError("--by and --share need --jobs");
  if (request.group_by.empty() && (request.price || request.co2_grams))
    throw InputError("--price and --co2 need --by user or --by account");

  std::vector<std::string> paths = rules;
  paths.insert(paths.end(), patterns.begin(), patterns.end());
  // A pipe cannot be read twice, to find the watts.
  const bool are_files = std::all_of(logs.logs.begin(), logs.logs.end(), can_read_twice);
  if (paths.empty() && (request.idle_watts || request.peak_watts || (wants_rules && (are_files || jobs.empty()))))
    paths = {"default"};
  std::vector<check::RuleFile> files;
  files.reserve(paths.size());
  for (const std::string& path : paths) {
    files.push_back(path == "default"
                        ? check::RuleFile{std::string(check::default_rules_name), std::string(check::default_rules())}
                        : check::RuleFile{path, read_file(path, largest_rules_bytes)});
  }
  request.rules = check::parse_rules(files);
  if (!jobs.empty()) {
    const auto first_row = [&] {
      const bool can_look = are_files && !logs.logs.empty() && !PortName(logs.logs.front()).is_daemon();
      return can_look ? std::optional(LogSet({.logs = {logs.logs.front()}, .reading = logs.reading}).begin())
                      : std::nullopt;
    };
    request.jobs = check::parse_jobs(read_file(jobs == "-" ? "/dev/stdin" : jobs, largest_jobs_bytes),
                                     jobs == "-" ? "standard input" : jobs,
                                     {logs.reading.table.zone, logs.reading.table.date_order, first_row});
  }
  if (!request.group_by.empty() && !(request.group_by == "user" ? request.jobs.has_users : request.jobs.has_accounts))
    throw InputError(fmt::format("--by {0}: {1} has no such column; add {0} to sacct's -o", request.group_by, jobs));
  logs.overlap.nodes = check::nodes_named_by(request);
  logs.overlap.are_all_apart = logs.overlap.are_all_apart || request.nodes == "lines";
  if (jobs.empty()) return request;
  // A daemon may have months more.
  if (!logs.from &&
      std::any_of(logs.logs.begin(), logs.logs.end(), [](const std::string& log) { return PortName(log).is_daemon(); }))
    logs.from = {TimeSpec::Base::epoch, request.jobs.jobs.front().span.from.time_since_epoch()};
  return request;
}

void fit_window_to_jobs(const check::CheckRequest& checks, ReportRequest& logs) {
  if (checks.jobs.jobs.empty()) return;
  Time end = Time::min();
  for (const check::Job& job : checks.jobs.jobs) end = std::max(end, job.span.to);
  if (!logs.from) logs.from = {TimeSpec::Base::epoch, checks.jobs.jobs.front().span.from.time_since_epoch()};
  if (!logs.to && end != Time::max()) logs.to = {TimeSpec::Base::epoch, end.time_since_epoch()};
}

}  // namespace powermeter::cli
