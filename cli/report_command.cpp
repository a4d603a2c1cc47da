
#include <memory>

#include <powermeter/error.hpp>

#include "analysis/render/html_report.hpp"
#include "analysis/render/tables.hpp"
#include "cli/console.hpp"
#include "cli/log_options.hpp"
#include "cli/setters.hpp"

namespace powermeter::cli {
namespace {

struct ReportArguments {
  ReportRequest request;
  service::ClusterQuery cluster;
  CheckArguments checks;
  ResultFiles files;
};

int run_report(ReportArguments& arguments) {
  ResultFiles& files = arguments.files;
  files.has_jobs_as_csv = !arguments.checks.jobs.empty();
  if (arguments.request.idle == std::chrono::microseconds(0)) throw InputError("--idle must be above 0");
  arguments.request.wants_traces = !files.html.empty();
  const LogReport report = read_logs_or_results(arguments.request, files, arguments.checks, arguments.cluster);
  files.show(results_text(report.results, true) +
             (report.experiment ? "\n" + results_text(*report.experiment, false) : ""));
  print_whole_to_stderr(format_warnings(report.results.warnings, files.takes_output()));
  files.write(report.results, true, true, report.experiment ? &*report.experiment : nullptr);
  if (!files.html.empty())
    write_result(files.html,
                 html_report(report.results, report.timeline, report.experiment ? &*report.experiment : nullptr));
  return files.status(report.results.warnings);
}

}  // namespace

Command report_command() {
  const auto arguments = std::make_shared<ReportArguments>();
  Command::Group logs = log_options(arguments->request);
  logs.options.push_back({"--idle", "TIME", "Take this much of the log's start as a baseline, and give net joules",
                          set_duration(arguments->request.idle)});
  const Command::Group cluster = cluster_options(arguments->cluster, logs);
  Command::Group results = arguments->files.options();
  results.options.insert(results.options.begin(),
                         {"--html", "FILE", "Write one page with plots and tables", set_text(arguments->files.html)});
  return {"report",
          "Give the joules, watts and percentiles of logs, or show saved results",
          {logs, table_options(arguments->request), overlap_options(arguments->request.overlap), cluster,
           arguments->checks.options(), results},
          "  powermeter report run.csv\n"
          "  powermeter report solve.json --latex solve.tex\n"
          "  powermeter report /var/lib/powermeter/rails --from -1d\n"
          "  powermeter report week.csv.zst --from 2026-03-01T09:00 --to 2026-03-01T17:00 --json -\n"
          "  powermeter report wall.csv rails.csv --inside rails=wall --from 10s --to -10s --html report.html\n"
          "  powermeter report gpu.csv --watts power.draw --zone Europe/Berlin\n"
          "  powermeter report rack.csv --jobs sacct.txt --by user --price 0.30 --co2 380",
          [arguments] { return run_report(*arguments); }};
}

}  // namespace powermeter::cli
