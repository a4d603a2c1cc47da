#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "analysis/render/html_report.hpp"
#include "analysis/render/verdict_formats.hpp"
#include "cli/console.hpp"
#include "cli/log_options.hpp"
#include "cli/setters.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::cli {
namespace {

struct CheckCommandArguments {
  ReportRequest request;
  service::ClusterQuery cluster;
  CheckArguments checks;
  ResultFiles files{.json = {}, .csv = {}, .markdown = {}, .html = {}, .picture = {}, .are_of_check = true};
  bool together = false;
  std::optional<double> fail_at;
};

/// One log that cannot be read must not cost the results of thousands. Returns what failed.
std::vector<Warning> check_each(const ReportRequest& request, check::Checker& checker) {
  const std::vector<LogFiles> logs = group_logs(request.logs, [](const Warning& /*told when it is read*/) {});
  if (logs.size() > 1 && !request.events.empty())
    throw InputError("--events is for one log; keep each log's events beside it");
  ReportRequest one = request;
  one.logs.clear();
  std::vector<Warning> failures;
  for (const LogFiles& log : logs) {
    try {
      ReportRequest own = one;
      own.logs = log.has_chosen_parts && !std::filesystem::is_directory(log.name) ? log.paths : std::vector{log.name};
      prepare_to_read(own);
      if (logs.size() > 1) {
        own.on_progress = nullptr;
        show_progress(static_cast<double>(&log - logs.data()) / static_cast<double>(logs.size()), "checking");
      }
      checker.add(own);
    } catch (const Error& error) {
      if (logs.size() == 1) throw;
      failures.push_back({"log_unread", fmt::format("{} is not checked: {}", log.name, error.what())});
    }
  }
  return failures;
}

/// With the logs' own figures and pictures, if they are of one job or rack and can be read again.
std::string check_page(ReportRequest& request, const check::CheckReport& checked, bool are_together) {
  if ((!are_together && (checked.verdict.subjects.size() > 1 || request.logs.size() > 1)) ||
      !std::all_of(request.logs.begin(), request.logs.end(), can_read_twice))
    return html_verdict(checked.verdict, checked.warnings);
  if (!are_together) prepare_to_read(request);
  request.wants_traces = true;
  LogReport report = report_on_logs(request);
  show_status({});
  report.results.verdict = checked.verdict;
  for (const Warning& warning : checked.warnings) add_if_new(report.results.warnings, warning);
  return html_report(report.results, report.timeline);
}

int run_check(CheckCommandArguments& arguments) {
  const ResultFiles& files = arguments.files;
  ReportRequest& request = arguments.request;
  files.check(inputs_of(request, arguments.checks.inputs()));
  const check::CheckRequest rules = arguments.checks.load(request, true);
  if (arguments.fail_at && rules.rules.empty()) throw InputError("--fail-at needs rules");
  check::Checker checker(rules);
  std::vector<Warning> failures;
  const service::ClusterQuery& cluster = arguments.cluster;
  const bool are_together = arguments.together || !rules.jobs.jobs.empty() || cluster.server ||
                            !cluster.query.empty() || request.logs.empty();
  if (are_together) {
    if (cluster.server) fit_window_to_jobs(rules, request);
    prepare_to_read(request, cluster);
    checker.add(request);
  } else {
    failures = check_each(request, checker);
  }
  show_status({});
  check::CheckReport report = checker.finish();
  const check::Verdict& verdict = report.verdict;
  if (verdict.subjects.empty()) throw InputError(failures.front().text);
  report.warnings.insert(report.warnings.end(), failures.begin(), failures.end());
  for (Warning& warning : warn_of_stored_logs_left_out(request.logs, request.from || request.to))
    report.warnings.push_back(std::move(warning));

  if (!files.takes_output()) files.show(tables_text(verdict_tables(verdict), report.warnings));
  print_whole_to_stderr(format_warnings(report.warnings, files.takes_output()));
  if (!files.json.empty()) write_result(files.json, verdict_json(verdict, report.warnings));
  if (!files.csv.empty()) write_result(files.csv, verdict_csv(verdict));
  if (!files.html.empty()) write_result(files.html, check_page(request, report, are_together));
  if (!failures.empty()) throw InputError(count_of(failures.size(), "log") + " could not be checked");
  const auto fails = [&](const check::Subject& subject) {
    return std::any_of(subject.findings.begin(), subject.findings.end(), [&](const check::Finding& finding) {
      return finding.severity >= arguments.fail_at.value_or(2);
    });
  };
  return std::any_of(verdict.subjects.begin(), verdict.subjects.end(), fails) ? loss : files.status(report.warnings);
}

}  // namespace

Command check_command() {
  const auto arguments = std::make_shared<CheckCommandArguments>();
  Command::Group logs = log_options(arguments->request);
  logs.options.push_back({"--together", "", "The logs are meters of one job, as with --jobs (default: a job each)",
                          set_flag(arguments->together)});
  const Command::Group cluster = cluster_options(arguments->cluster, logs);
  ResultFiles& files = arguments->files;
  return {"check",
          "Find idle nodes, uneven loads, stalls and patterns in logs",
          {logs,
           table_options(arguments->request),
           overlap_options(arguments->request.overlap),
           cluster,
           arguments->checks.options(),
           {"Results",
            {
                {"--json", "FILE", "Write the findings as JSON; - is standard output", set_text(files.json)},
                {"--csv", "FILE", "Write a row for each job or log", set_text(files.csv)},
                {"--html", "FILE", "Write one page with the ranking, the findings and plots", set_text(files.html)},
                {"--fail-at", "SEVERITY", "Exit with status 3 if a finding reaches this, from 0 to 1",
                 set_number(arguments->fail_at, 0, 1)},
                {"--strict", "", "Exit with status 3 for short coverage or clipping too", set_flag(files.strict)},
                {"--force", "", "Replace files that are not earlier results", set_flag(files.force)},
            }}},
          "  powermeter check jobs/*.csv\n"
          "  powermeter check rack.csv --jobs sacct.txt --idle-watts 90 --peak-watts 350 --csv ranked.csv\n"
          "  powermeter check --prometheus http://monitor:9090 --jobs sacct.txt --csv ranked.csv\n"
          "  powermeter check run.csv --rules gpu.rules --pattern stall.pattern --fail-at 0.5 --json -",
          [arguments] { return run_check(*arguments); }};
}

}  // namespace powermeter::cli
