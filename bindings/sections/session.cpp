#include "bindings/sections/session.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "bindings/host_state_guard.hpp"
#include "bindings/sections/job.hpp"
#include "bindings/sections/ledger.hpp"
#include "drivers/base/directory.hpp"
#include "drivers/base/temporary.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/run_folder.hpp"
#include "drivers/transport/port_name.hpp"

namespace powermeter::sections {
namespace {

using service::DaemonClient;

std::string with_host(std::string text) {
  constexpr std::string_view placeholder = "{host}";
  for (std::size_t at = 0; (at = text.find(placeholder)) != std::string::npos;)
    text.replace(at, placeholder.size(), short_host_name());
  return std::string(trim(text));
}

Nanos timeout_for_ranks() {
  const std::string text = environment_variable("POWERMETER_WAIT");
  const std::optional<std::chrono::microseconds> chosen = parse_duration(text);
  if (!text.empty() && !chosen) tell_user("$POWERMETER_WAIT is no time such as 5min, and is ignored");
  return chosen.value_or(std::chrono::seconds(30));
}

/// Throws `Error`.
void pair_clocks(const MeterChoice& meter, service::ClockMap& clock, bool checks_lines) {
  const Flag never;
  if (!PortName(meter.daemon).is_daemon())
    throw InputError(
        fmt::format("the daemon '{}' is no address such as http://node7:6527/NAME", printable(meter.daemon)));
  DaemonClient daemon(service::MeterAddress::parse(meter.daemon), never, DaemonClient::timeout_in_a_job);
  if (checks_lines) daemon.current_lines(daemon.info(), meter.lines);
  clock.add_pair(daemon);
}

}  // namespace

std::unique_ptr<Session> Session::open(const std::string& daemon) {
  MeterChoice meter{with_host(daemon.empty() ? environment_variable("POWERMETER_DAEMON") : daemon)};
  const std::string folder = environment_variable(run_folder::variable);
  if (meter.daemon.empty() && folder.empty()) return nullptr;
  Ranks ranks;
  const bool is_under_run =
      !folder.empty() && first_line_of(folder + std::string(run_folder::clock_name)) == run_folder::clock_identity();
  // Were only some ranks measured by `run`, one meter could count twice.
  if (is_under_run && daemon.empty() && (meter.daemon.empty() || ranks.is_on_one_host())) {
    open_output(folder + std::string(run_folder::wanted_name), 0);
    meter = {.run_folder = folder};
  } else if (!meter.daemon.empty()) {
    meter.lines = with_host(environment_variable("POWERMETER_LINES"));
  } else if (ranks.is_alone()) {
    throw Error(
        "sections are not measured: the `powermeter run` around this program has ended, or is another machine's or "
        "user's");
  }
  if (const std::string obstacle = ranks.obstacle(); !obstacle.empty() && ranks.rank() == 0) tell_user(obstacle);
  if (ranks.obstacle().empty()) ranks.announce();
  return std::make_unique<Session>(std::move(meter), std::move(ranks));
}

Session::Session(MeterChoice meter, Ranks ranks)
    : ranks_(std::move(ranks)), head_(begin_trace(std::move(meter))), recorder_(temporary_folder()) {
  if (!head_.meter.run_folder.empty())
    recorder_.note_edges_in(fmt::format("{}/{}-{}{}", head_.meter.run_folder, ::getpid(), boot_time().count(),
                                        run_folder::early_markers_suffix));
}

Trace Session::begin_trace(MeterChoice meter) const {
  Trace trace{.rank = ranks_.rank(), .host = short_host_name(), .meter = std::move(meter)};
  if (trace.meter.daemon.empty()) return trace;
  try {
    pair_clocks(trace.meter, trace.clock, true);
  } catch (const Error& error) {
    const bool is_final = dynamic_cast<const InputError*>(&error) != nullptr;
    // A mistake should show before the job has run. Those of other ranks are in the report.
    if (trace.rank == 0)
      tell_user(error.what() + std::string(is_final ? "; only times are measured" : "; it is asked again at the end"));
    if (is_final) {
      trace.meter = {};
      trace.warnings.emplace_back(error.what());
    }
  }
  return trace;
}

const JobCosts* Session::finish(Nanos longest_wait) {
  const std::lock_guard lock(mutex_);
  if (has_finished_.exchange(true)) return costs_ ? &*costs_ : nullptr;
  std::vector<Trace> traces{head_};
  Trace& own = traces.front();
  recorder_.finish(own);
  try {
    if (!own.meter.daemon.empty()) pair_clocks(own.meter, own.clock, false);
  } catch (const Error& error) {
    if (own.clock.pairs.empty()) own.warnings.emplace_back(error.what());
  }
  if (own.clock.pairs.size() == 1 && own.to - own.from > std::chrono::minutes(1))
    own.warnings.emplace_back("the daemon's clock was read at only one end, so its drift is not corrected");
  if (const std::string doubt = own.clock.doubt(); !doubt.empty()) own.warnings.push_back(doubt);
  if (ranks_.rank() != 0) {
    ranks_.hand_in(own);
    recorder_.forget_noted_edges();
    return nullptr;
  }
  const std::vector<std::string> warnings =
      ranks_.collect(traces, ranks_.obstacle().empty() ? std::min(timeout_for_ranks(), longest_wait) : Nanos(0));
  std::sort(traces.begin() + 1, traces.end(), [](const Trace& a, const Trace& b) { return a.rank < b.rank; });
  const JobCosts& costs = costs_.emplace(settle_job(traces, warnings));
  ranks_.clear_away(traces);
  recorder_.forget_noted_edges();
  return &costs;
}

PowermeterEnergy Session::between(Nanos from, Nanos to) {
  if (from < Nanos(0) || from > to || to > boot_time())
    throw Error("energy is measured from an earlier state to a later one");
  if (head_.meter.daemon.empty() && head_.meter.run_folder.empty()) throw Error("this process has no meter");
  Trace clocks = head_;
  if (!clocks.meter.daemon.empty()) pair_clocks(clocks.meter, clocks.clock, false);
  EnergyCurve curve = EnergyCurve::open(clocks.meter, on_meter_clock(clocks, from), on_meter_clock(clocks, to));
  for (const Warning& warning : curve.warnings) tell_user("warning: " + warning.text);
  const EnergyCurve::Point point = curve.at(on_meter_clock(clocks, to));
  const Cost cost = curve.cost_of(on_meter_clock(clocks, to) - on_meter_clock(clocks, from), point.joules,
                                  point.flawed ? *point.flawed : EnergyCurve::Sums());
  return {to_seconds(to - from), cost.joules, cost.has_holes ? std::nan("") : cost.mean_watts, cost.coverage};
}

}  // namespace powermeter::sections
