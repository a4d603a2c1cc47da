#include <fmt/core.h>

#include "drivers/recording/description.hpp"
#include "service/api/json.hpp"
#include "service/sections/report.hpp"

namespace powermeter::sections {
namespace {

using service::json_array;
using service::json_number;

std::string energy_members(const Cost& cost) {
  return fmt::format(R"("seconds":{},"joules":{},"mean_watts":{},"coverage":{})", json_number(cost.seconds),
                     json_number(cost.joules), json_number(cost.mean_watts()), json_number(cost.coverage));
}

std::string cost_members(const Cost& cost, const Cost& total) {
  return fmt::format(
      R"({},"time_share":{},"energy_share":{},"flops":{},"bytes":{},"flops_per_joule":{},"bytes_per_joule":{})",
      energy_members(cost), json_number(cost.seconds / total.seconds), json_number(cost.joules / total.joules),
      json_number(cost.work.flops, 17), json_number(cost.work.bytes, 17), json_number(cost.per_joule(cost.work.flops)),
      json_number(cost.per_joule(cost.work.bytes)));
}

std::string sections_json(const JobCosts& job, const SectionCosts& sections) {
  return json_array(sections, [&](const SectionCosts::value_type& entry) {
    const SectionCost& cost = entry.second;
    return fmt::format(
        "\n"
        R"({{"name":{},"calls":{},"too_short":{},{},"exclusive":{{{}}}}})",
        json_string(job.names[entry.first]), cost.calls, cost.is_too_short, cost_members(cost.inclusive, job.total),
        cost_members(cost.exclusive, job.total));
  });
}

}  // namespace

std::string report_json(const JobCosts& job) {
  const auto meter_json = [](const MeterCosts& meter) {
    return fmt::format(R"({{"name":{},{},"period_seconds":{},"overlap":{}}})", json_string(meter.name),
                       energy_members(meter.total), json_number(meter.period_seconds), meter.has_overlap);
  };
  const auto process_json = [&](const ProcessCosts& process) {
    const auto thread_json = [&](const SectionCosts& thread) {
      return R"({"sections":)" + sections_json(job, thread) + "}";
    };
    return fmt::format(
        "\n"
        R"({{"rank":{},"host":{},"meter":{},"sections":{},"threads":{}}})",
        process.rank, json_string(process.host), process.meter, sections_json(job, process.sections),
        json_array(process.threads, thread_json));
  };
  return fmt::format(R"({{{},"warnings":{},"meters":{},"outside":{{{}}},"sections":{},"processes":{}}})"
                     "\n",
                     energy_members(job.total), json_array(job.warnings, json_string),
                     json_array(job.meters, meter_json), energy_members(job.outside), sections_json(job, job.sections),
                     json_array(job.processes, process_json));
}

}  // namespace powermeter::sections
