#include "cli/log_options.hpp"

#include <algorithm>

#include "analysis/results/result_reader.hpp"
#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "drivers/base/host_clock.hpp"
#include "service/client/remote_log.hpp"

namespace powermeter::cli {
namespace {

LogReport read_saved(const ReportRequest& request, bool has_options_for_rows) {
  if (!std::all_of(request.logs.begin(), request.logs.end(), is_result_file)) {
    open_input(*std::find_if_not(request.logs.begin(), request.logs.end(), is_result_file));
    throw InputError("give either logs or saved results, and not both");
  }
  if (request.from || request.to || request.idle || !request.lines.empty() || has_options_for_rows ||
      !request.overlap.inside.empty() || request.overlap.are_all_apart)
    throw InputError("a saved result has no rows to choose among; such options need the log of `run -o`");
  return {read_results_side_by_side(request.logs), {}};
}

}  // namespace

Command::Group log_options(ReportRequest& request) {
  const auto set_time = [](std::optional<TimeSpec>& target) -> Setter {
    return [&target](const std::string& text) { target = TimeSpec::parse(text); };
  };
  return {"Logs",
          {
              {"LOG", "LOG",
               "Logs, captures, a store's folder, http://host:port/NAME, or -. A rotated log has no .partNNNN here",
               add_text(request.logs), true},
              {"--from", "TIME", "Unix seconds, ISO 8601, 10s after the first row, or -10s before the last",
               set_time(request.from)},
              {"--to", "TIME", "The end of the window, in the same ways", set_time(request.to)},
              {"--lines", "LIST", "Numbers, ranges and names, such as 0-3,gpu or wall.node1", set_text(request.lines)},
              {"--events", "FILE", "Markers and gaps (default: LOG.events.jsonl, if it is there)",
               set_text(request.events)},
              {"--calibration", "FILE", "For a capture, a table in place of its own",
               set_text(request.reading.calibration)},
              {"--config", "FILE", "The configuration that says which meters overlap, in place of the usual one",
               set_text(request.configuration)},
          }};
}

Command::Group table_options(ReportRequest& request) {
  TableOptions& table = request.reading.table;
  const Setter set_max_watts = [&table](const std::string& text) { table.max_watts = to_number(text, 1e-9, 1e12); };
  return {
      "Other tools' tables",
      {
          {"--time-column", "NAME", "The column of times", set_text(table.time_column)},
          {"--time-unit", "UNIT", "What they count: d, s, ms, us or ns",
           [&table](const std::string& text) {
             table.time_unit = to_word(text, {"d", "s", "ms", "us", "ns"});
           }},
          {"--watts", "COLUMN[:UNIT]",
           "A column of power, in W unless it or this says otherwise; give it again for more", add_text(table.watts),
           true},
          {"--device-column", "NAME", "A column that says whose row it is; give it again for more",
           add_text(table.device_columns), true},
          {"--zone", "ZONE",
           "Of the dates in logs and jobs (default: local), and of those shown, such as UTC or Europe/Berlin",
           [&table](const std::string& text) {
             table.zone = TimeZone::named(text);
             show_times_in(TimeZone::named(text));
           }},
          {"--date-order", "ORDER", "dmy or mdy, for dates such as 01/03/2026",
           [&table](const std::string& text) {
             table.date_order = to_word(text, {"dmy", "mdy"}) == "dmy" ? DateOrder::day_first : DateOrder::month_first;
           }},
          {"--decimal", "MARK", "point or comma",
           [&table](const std::string& text) {
             table.decimal_mark = to_word(text, {"point", "comma"}) == "point" ? '.' : ',';
           }},
          {"--start", "TIME", "When times that count from zero were at zero", set_text(table.start)},
          {"--max-watts", "WATTS", "A value beyond this cannot be true, and is left out (default: a gigawatt)",
           set_max_watts},
      }};
}

Command::Group cluster_options(service::ClusterQuery& cluster, Command::Group& logs) {
  logs.options.front().names = "[LOG]";
  return {
      "A time-series server, in place of logs",
      {
          {"--prometheus", "URL", "Prometheus or VictoriaMetrics, such as http://monitor:9090. It needs --from",
           [&](const std::string& text) { cluster.server = service::HttpUrl::parse_server(text); }},
          {"--query", "EXPR", "Any series of watts, or labels in braces to choose among powermeter's counters",
           set_text(cluster.query)},
          {"--node-label", "LABEL", "The label that names a node (default: instance)", set_text(cluster.node_label)},
      }};
}

NamedPaths inputs_of(const ReportRequest& request, NamedPaths others) {
  others.insert(others.end(), {{"--events", request.events}, {"--calibration", request.reading.calibration}});
  for (const std::string& log : request.logs)
    others.insert(others.end(), {{"LOG", log}, {"the events", events_path_of(log)}});
  return others;
}

void prepare_to_read(ReportRequest& request, const service::ClusterQuery& cluster) {
  if (request.logs.empty() == !cluster.server) throw InputError("give either a LOG, or --prometheus URL");
  if (!cluster.server && !cluster.query.empty()) throw InputError("--query needs --prometheus");
  if (cluster.server && (request.idle || !request.events.empty() || !request.reading.calibration.empty()))
    throw InputError("--idle, --events and --calibration are for logs, and not for --prometheus");
  add_configured_overlap(request.configuration, request.overlap);
  service::resolve_remote_logs(request);
  constexpr auto between_updates = std::chrono::milliseconds(100);
  request.on_progress = [next = boot_time() + between_updates, between_updates](double share) mutable {
    if (boot_time() < next) return;
    next = boot_time() + between_updates;
    show_progress(share, "reading");
  };
  if (cluster.server) service::fetch_cluster_logs(cluster, request);
}

LogReport read_logs_or_results(ReportRequest request, const ResultFiles& files, const CheckArguments& checks,
                               const service::ClusterQuery& cluster) {
  files.check(inputs_of(request, checks.inputs()));
  if (std::any_of(request.logs.begin(), request.logs.end(), is_result_file))
    return read_saved(request, checks.are_given() || cluster.server);
  std::optional<check::CheckReport> checked;
  const check::CheckRequest rules = checks.are_given() ? checks.load(request, false) : check::CheckRequest();
  if (cluster.server) fit_window_to_jobs(rules, request);
  prepare_to_read(request, cluster);
  for (Warning& warning : warn_of_stored_logs_left_out(request.logs, request.from || request.to))
    request.warnings.push_back(std::move(warning));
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
