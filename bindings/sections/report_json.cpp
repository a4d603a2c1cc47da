#include "analysis/energy/figures_json.hpp"
#include "bindings/sections/report.hpp"

namespace powermeter::sections {
namespace {

Json energy_json(const Cost& cost, Json json = Json::object()) {
  json["seconds"] = json_number(cost.seconds);
  add_energy(json, {cost.joules, cost.mean_watts, cost.coverage, cost.estimated});
  return json;
}

Json cost_json(const Cost& cost, const Cost& total, Json start = Json::object()) {
  Json json = energy_json(cost, std::move(start));
  json.update({{"time_share", json_number(cost.seconds / total.seconds)},
               {"energy_share", json_number(cost.joules / total.joules)},
               {"flops", cost.work.flops},
               {"bytes", cost.work.bytes},
               {"flops_per_joule", json_number(cost.per_joule(cost.work.flops))},
               {"bytes_per_joule", json_number(cost.per_joule(cost.work.bytes))}});
  return json;
}

Json sections_json(const JobCosts& job, const SectionCosts& sections) {
  Json list = Json::array();
  for (const auto& [name, cost] : sections) {
    list.push_back(cost_json(cost.inclusive, job.total,
                             {{"name", job.names[name]}, {"calls", cost.calls}, {"too_short", cost.is_too_short}}));
    list.back()["exclusive"] = cost_json(cost.exclusive, job.total);
  }
  return list;
}

}  // namespace

std::string report_json(const JobCosts& job) {
  Json json = energy_json(job.total);
  add_warnings(json, job.warnings);
  for (const MeterCosts& meter : job.meters) {
    Json& added = json["meters"].emplace_back(energy_json(meter.total, {{"name", meter.name}}));
    added.update({{"period_seconds", json_number(meter.period_seconds)}, {"overlap", meter.has_overlap}});
  }
  json["outside"] = energy_json(job.outside);
  json["sections"] = sections_json(job, job.sections);
  for (const ProcessCosts& process : job.processes) {
    Json threads = Json::array();
    for (const SectionCosts& thread : process.threads) threads.push_back({{"sections", sections_json(job, thread)}});
    json["processes"].push_back({{"rank", process.rank},
                                 {"host", process.host},
                                 {"meter", process.meter},
                                 {"sections", sections_json(job, process.sections)},
                                 {"threads", std::move(threads)}});
  }
  return json_text(json, -1);
}

}  // namespace powermeter::sections
