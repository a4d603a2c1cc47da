#include "cli/meter_plans.hpp"

#include <filesystem>
#include <set>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/overlap_options.hpp"
#include "cli/source_options.hpp"
#include "drivers/base/text.hpp"
#include "drivers/transport/port_name.hpp"
#include "service/client/daemon_client.hpp"
#include "service/daemon/daemon.hpp"

namespace powermeter::cli {
namespace {

std::vector<std::string> configured_meters(const Configuration& configuration) {
  std::vector<std::string> names;
  for (const Configuration::Section& section : configuration.sections()) {
    const auto port = section.settings.find("port");
    if (configuration.find(section.name) != &section) {
      say("warning: a section is left out: " + section.fault);
    } else if (port == section.settings.end() || !PortName(port->second.value).is_daemon()) {
      // A section that names a daemon may well mean this very one.
      names.push_back(section.name);
    }
  }
  if (names.empty())
    throw InputError(
        fmt::format("{} has no meter to serve; add one, or give --device and a PORT", configuration.path()));
  return names;
}

std::string fingerprint_of(const Settings& settings, const std::string& table) {
  std::string text;
  for (const auto& [key, setting] : settings) text += fmt::format("{}={}\n", key, setting.value);
  std::error_code error;
  return std::filesystem::is_regular_file(table, error) ? text + read_file(table, std::size_t{16} << 20U) : text;
}

}  // namespace

std::vector<service::MeterPlan> plan_meters(const MeterArguments& source, std::vector<std::string> names,
                                            const std::string& own_name) {
  // A section is found by its port only in a file that is sound throughout.
  const bool goes_by_port = names.empty() && source.name_a_meter();
  const Configuration configuration =
      goes_by_port ? Configuration::load(source.config) : Configuration::load_keeping_faults(source.config);
  if (names.empty()) names = goes_by_port ? std::vector<std::string>(1) : configured_meters(configuration);
  if (names.size() > service::most_served_meters)
    throw InputError("that is over the limit of 64 meters; choose with --meter");
  if (names.size() > 1) refuse_flags_for_several(source.flags);
  if (names.size() > 1 && !own_name.empty())
    throw InputError("--name is for one meter; several have their sections' names");

  std::vector<service::MeterPlan> plans;
  for (const std::string& name : names) {
    const Configuration::Section* const section = configuration.find(name);
    service::MeterPlan& plan = plans.emplace_back(service::MeterPlan{section != nullptr ? section->name : name, {}});
    try {
      const Selection selection = select_meter(configuration, name, source.flags);
      for (const std::string& warning : selection.warnings) say("warning: " + warning);
      apply_settings(selection.settings, plan.options);
      plan.port = port_label(plan.options);
      plan.name = !own_name.empty()                 ? own_name
                  : !selection.meter.empty()        ? selection.meter
                  : PortName(plan.port).is_daemon() ? service::MeterAddress::parse(plan.port).meter
                                                    : plan.options.device;
      add_declared_overlap(plan.name, selection.settings, plan.overlap);
      plan.fingerprint = fingerprint_of(selection.settings, plan.options.calibration);
      const auto resolved = std::make_shared<ResolvedSource>(plan.options);
      plan.options = resolved->options();
      plan.extras = resolved->extras();
      plan.simulator = resolved;
    } catch (const InputError& error) {
      if (names.size() == 1 || section == nullptr) throw;
      plan.fault = plan.fingerprint = error.what();
    }
  }
  return plans;
}

}  // namespace powermeter::cli
