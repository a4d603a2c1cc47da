#include "service/client/remote_log.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "bindings/scorep/interface.hpp"
#include "drivers/transport/port_name.hpp"
#include "service/client/daemon_client.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

/// One answer, which fails unless it is whole.
std::unique_ptr<InputStream> fetch(const MeterAddress& address, const std::string& route) {
  struct Download {
    explicit Download(const MeterAddress& address) : client(address, never, 90s) {}
    Flag never;
    DaemonClient client;
  };
  const auto download = std::make_shared<Download>(address);
  download->client.open(route);
  return std::make_unique<InputStream>([download] { return download->client.read(90s); }, address.url());
}

void make_absolute(std::optional<TimeSpec>& spec, const Span& rows, bool has_files) {
  if (!spec || spec->base == TimeSpec::Base::epoch) return;
  if (has_files) throw InputError("for files together with a daemon, give --from and --to as dates or Unix times");
  const Time base = spec->base == TimeSpec::Base::first_row ? rows.from : rows.to;
  spec = {TimeSpec::Base::epoch, base.time_since_epoch() + spec->offset};
}

}  // namespace

void resolve_remote_logs(ReportRequest& request) {
  const Flag never;
  std::map<std::string, MeterInfo> meters;
  Span rows{Time::max(), Time::min()};
  for (const std::string& log : request.logs) {
    if (!PortName(log).is_daemon()) continue;
    const MeterInfo& info = meters[log] = DaemonClient(MeterAddress::parse(log), never).info();
    if (!info.rows) throw Error(fmt::format("{} has no rows yet{}{}", log, info.error.empty() ? "" : ": ", info.error));
    rows = {std::min(rows.from, info.rows->from), std::max(rows.to, info.rows->to)};
  }
  if (meters.empty()) return;
  if (request.idle) throw InputError("--idle takes the start of a log, and a daemon's has none; use `run --idle`");
  const auto is_file = [&](const std::string& log) { return !meters.contains(log); };
  const bool has_files = std::any_of(request.logs.begin(), request.logs.end(), is_file);
  make_absolute(request.from, rows, has_files);
  make_absolute(request.to, rows, has_files);

  for (const auto& [log, info] : meters) {
    const Span all = info.rows.value();
    const Span window{request.from ? Time(request.from->offset) : Time{},
                      request.to ? Time(request.to->offset) : Time::max()};
    const MeterAddress address = MeterAddress::parse(log);
    // The first row stands for some time before it, and the rows just after the last may come in time.
    const Span asked = overlap_of(window, {all.from - 3min, all.to + (request.to ? info.delay + 3s : 0us)});
    if (asked.is_empty() || asked.from >= all.to) {
      throw InputError(fmt::format("--from and --to leave nothing: the rows of {} run from {} to {}", log,
                                   format_time(all.from), format_time(all.to)));
    }
    WindowFacts facts = DaemonClient(address, never, 90s).facts(asked, {});
    if (!request.to) facts.context.to = all.to;
    // A window that reaches into means would come as means throughout, so its full rows are asked for apart.
    std::vector<std::string> routes{samples_route(facts, {})};
    if (facts.means_until && *facts.means_until < facts.context.to) {
      routes = {"samples?" + window_query({facts.context.from, *facts.means_until}),
                "samples?" + window_query({*facts.means_until, facts.context.to})};
    }
    request.remote[log] = {
        routes.size(),
        [=](std::size_t part) { return fetch(address, routes[part]); },
        [=] {
          return fetch(address, "events?sections=open&" +
                                    window_query(overlap_of(facts.context, {all.from - 1us, Time::max()})));
        },
        facts.lines,
        facts.absences,
        info.error.empty() ? "" : fmt::format("{} is down, and its rows end at {}", log, format_time(all.to)),
        address.daemon.host};
  }
}

}  // namespace powermeter::service
