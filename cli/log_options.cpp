#include "cli/log_options.hpp"

#include <algorithm>

#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "drivers/base/host_clock.hpp"
#include "service/client/remote_log.hpp"

namespace powermeter::cli {

Command::Group log_options(ReportRequest& request) {
  const auto set_time = [](std::optional<TimeSpec>& target) -> Setter {
    return [&target](const std::string& text) { target = TimeSpec::parse(text); };
  };
  return {"Logs",
          {
              {"LOG", "LOG",
               "Logs, captures, http://host:port/NAME, or -. A rotated log goes by its name without .partNNNN",
               add_text(request.logs), true},
              {"--from", "TIME", "Unix seconds, ISO 8601, 10s after the first row, or -10s before the last",
               set_time(request.from)},
              {"--to", "TIME", "The end of the window, in the same ways", set_time(request.to)},
              {"--lines", "LIST", "Numbers, ranges and names, such as 0-3,gpu or wall.node1", set_text(request.lines)},
              {"--events", "FILE", "Markers and gaps (default: LOG.events.jsonl, if it is there)",
               set_text(request.events)},
              {"--calibration", "FILE", "For a capture, a table in place of its own", set_text(request.calibration)},
          }};
}

NamedPaths inputs_of(const ReportRequest& request, NamedPaths others) {
  others.insert(others.end(), {{"--events", request.events}, {"--calibration", request.calibration}});
  for (const std::string& log : request.logs)
    others.insert(others.end(), {{"LOG", log}, {"the events", events_path_of(log)}});
  return others;
}

void prepare_to_read(ReportRequest& request) {
  service::resolve_remote_logs(request);
  constexpr auto between_updates = std::chrono::milliseconds(100);
  request.on_progress = [next = boot_time() + between_updates, between_updates](double share) mutable {
    if (boot_time() < next) return;
    next = boot_time() + between_updates;
    show_progress(share, "reading");
  };
}

LogReport read_logs(ReportRequest request, const ResultFiles& files, const CheckArguments& checks) {
  files.check(inputs_of(request, checks.inputs()));
  std::optional<check::CheckReport> checked;
  const check::CheckRequest rules = checks.are_given() ? checks.load(request) : check::CheckRequest();
  prepare_to_read(request);
  if (checks.are_given()) {
    if (!std::all_of(request.logs.begin(), request.logs.end(), can_read_twice))
      throw InputError(
          "with rules or jobs the logs are read twice, which needs files; `powermeter check` takes a pipe");
    check::Checker checker(rules);
    checker.add(request);
    checked = checker.finish();
  }
  LogReport report = report_on_logs(request);
  show_status({});
  if (!checked) return report;
  report.results.verdict = std::move(checked->verdict);
  for (const Warning& warning : checked->warnings) add_if_new(report.results.warnings, warning);
  return report;
}

}  // namespace powermeter::cli
