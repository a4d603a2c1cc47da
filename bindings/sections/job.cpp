#include "bindings/sections/job.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "bindings/sections/ledger.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::sections {
namespace {

/// The processes that one meter measures, or those of a machine that have none.
struct Group {
  std::string name;
  MeterChoice meter;
  std::string daemon_key;  ///< Equal for all ways to write one meter's address.
  std::vector<const Trace*> traces{};
};

/// `hosts` are those of the job, in lower case.
Group group_of(const Trace& trace, const std::string& own_host, const std::set<std::string>& hosts) {
  const MeterChoice& meter = trace.meter;
  if (!meter.run_folder.empty()) return {"the meter of `powermeter run`", meter, "run on " + trace.host};
  if (meter.daemon.empty() || trace.clock.pairs.empty()) return {"no meter, on " + trace.host, {}, trace.host};
  service::MeterAddress address = service::MeterAddress::parse(meter.daemon);
  std::string host = to_lower(address.daemon.host);
  if (const std::string first_label = host.substr(0, host.find('.')); hosts.contains(first_label)) host = first_label;
  const bool is_loopback = host == "localhost" || host == "::1" || host.starts_with("127.");
  if (is_loopback && trace.host != own_host) address.daemon.host = trace.host;
  return {
      address.url() + (meter.lines.empty() ? "" : ", lines " + printable(meter.lines)),
      {fmt::format("{}{}/{}", http_scheme, address.daemon.host_and_port(), service::percent_encode(address.meter)),
       meter.lines},
      fmt::format("{}:{}/{}", is_loopback ? to_lower(trace.host) : host, address.daemon.port, to_lower(address.meter))};
}

class Settlement {
 public:
  Settlement(const std::vector<Trace>& traces, const std::vector<std::string>& warnings) : traces_(traces) {
    for (const std::string& warning : warnings) warn("rank_missing", warning);
  }

  JobCosts run() {
    std::vector<Group> groups;
    std::map<std::pair<std::string, std::string>, std::size_t> group_by_key;
    std::set<std::string> hosts;
    for (const Trace& trace : traces_) hosts.insert(to_lower(trace.host));
    for (const Trace& trace : traces_) {
      for (const std::string& name : trace.sections) {
        if (index_of_.emplace(name, job_.names.size()).second) job_.names.push_back(name);
      }
      for (const std::string& warning : trace.warnings)
        warn("process_note", warning, traces_.size() > 1 ? fmt::format("rank {}: ", trace.rank) : "");
      Group group = group_of(trace, traces_.front().host, hosts);
      const auto [place, is_new] =
          group_by_key.try_emplace({group.daemon_key, group.meter.lines + group.meter.run_folder}, groups.size());
      if (is_new) groups.push_back(std::move(group));
      groups[place->second].traces.push_back(&trace);
    }
    for (const Group& group : groups) add(group, account_for(group));
    std::sort(job_.processes.begin(), job_.processes.end(),
              [](const auto& a, const auto& b) { return a.rank < b.rank; });
    return std::move(job_);
  }

 private:
  /// Of many ranks or meters that have the same to say, the first is heard.
  void warn(const std::string& code, const std::string& text, const std::string& prefix = {}) {
    constexpr std::size_t most_warnings = 50;
    if (!told_.insert(text).second || told_.size() > most_warnings + 1) return;
    job_.warnings.push_back({code, told_.size() <= most_warnings ? prefix + text : "there are more warnings"});
  }

  Ledger account_for(const Group& group) {
    if (group.meter.daemon.empty() && group.meter.run_folder.empty()) {
      warn("no_meter", fmt::format("rank {} has no meter, so its joules are not known, nor are the job's",
                                   group.traces.front()->rank));
      return share_energy(group.traces, index_of_, nullptr);
    }
    try {
      return measure(group);
    } catch (const Error& error) {
      warn("no_meter", fmt::format("the joules of {} are not known: {}", group.name, error.what()));
      return share_energy(group.traces, index_of_, nullptr);
    }
  }

  Ledger measure(const Group& group) {
    Nanos from = Nanos::max();
    Nanos to = Nanos::min();
    for (const Trace* const trace : group.traces) {
      from = std::min(from, on_meter_clock(*trace, trace->from));
      to = std::max(to, on_meter_clock(*trace, trace->to));
    }
    if (!group.meter.run_folder.empty() && !counted_lines_.emplace(group.daemon_key, "").second)
      throw Error(
          "ranks of one machine each have a `run` of their own, and its meter would count twice; put one `run` around "
          "the launcher");
    EnergyCurve curve = EnergyCurve::open(group.meter, from, to);
    for (const std::string& line : curve.lines) {
      if (!counted_lines_.emplace(group.daemon_key, line).second)
        throw Error(fmt::format("other ranks have its line '{}' too, and it would count twice", printable(line)));
    }
    Ledger ledger = share_energy(group.traces, index_of_, &curve);
    for (const Warning& warning : curve.warnings) warn(warning.code, group.name + ": " + warning.text);
    if (curve.warnings.empty() && ledger.meter.total.coverage < 1)
      warn("short_coverage",
           group.name +
               (ledger.meter.total.has_holes
                    ? ": values cover only part of the time, and the joules of the rest are not counted"
                    : ": some values are missing. Where the gap is short, its energy is estimated from the next one"));
    try {
      publish_markers(group.meter, ledger.markers);
    } catch (const Error& error) {
      warn("markers_left_out", std::string("`report` and `plot` will lack these sections: ") + error.what());
    }
    if (!ledger.unmarked.empty()) {
      warn("markers_left_out",
           fmt::format("`run`, `report` and `plot` leave out '{}'{}, being past the limit of 20,000 stretches, or of "
                       "1,000 for a daemon with no --store",
                       printable(job_.names[ledger.unmarked[0]]),
                       ledger.unmarked.size() > 1 ? fmt::format(" and {} more", ledger.unmarked.size() - 1) : ""));
    }
    return ledger;
  }

  void add(const Group& group, Ledger ledger) {
    for (const std::string& warning : ledger.warnings) warn("section", warning);
    for (ProcessCosts& process : ledger.processes) {
      process.meter = job_.meters.size();
      job_.processes.push_back(std::move(process));
    }
    MeterCosts& meter = job_.meters.emplace_back(std::move(ledger.meter));
    meter.name = group.name;
    job_.total.add_meter(meter.total);
    job_.outside.add_meter(meter.outside);
    for (const auto& [name, cost] : meter.sections) {
      SectionCost& sum = job_.sections[name];
      sum.calls += cost.calls;
      sum.inclusive.add_meter(cost.inclusive);
      sum.exclusive.add_meter(cost.exclusive);
      sum.is_too_short = sum.is_too_short || cost.is_too_short;
    }
  }

  const std::vector<Trace>& traces_;
  JobCosts job_;
  std::map<std::string, std::size_t> index_of_;
  std::set<std::string> told_;
  std::set<std::pair<std::string, std::string>> counted_lines_;
};

}  // namespace

JobCosts settle_job(const std::vector<Trace>& traces, const std::vector<std::string>& warnings) {
  return Settlement(traces, warnings).run();
}

}  // namespace powermeter::sections
