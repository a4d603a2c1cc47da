#include <filesystem>
#include <memory>
#include <set>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "cli/source_options.hpp"
#include "drivers/base/text.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/configuration/pmlib_settings.hpp"
#include "drivers/recording/log_paths.hpp"

namespace powermeter::cli {
namespace {

constexpr std::size_t largest_settings_bytes = std::size_t{1} << 20U;

struct ImportArguments {
  std::string settings;
  std::string config;
  bool force = false;
};

void give_safe_names(std::vector<PmlibMeter>& meters) {
  std::set<std::string> taken;
  for (PmlibMeter& meter : meters) {
    const std::string plain = safe_meter_name(meter.name);
    meter.name = plain;
    for (int number = 2; !taken.insert(to_lower(meter.name)).second; ++number)
      meter.name = fmt::format("{}-{}", plain.substr(0, 56), number);
  }
}

void add_section(const PmlibMeter& meter, bool force, Configuration& configuration) {
  const std::string table = configuration.table_path_for(meter.name);
  std::error_code error;
  if (!force && configuration.find(meter.name) != nullptr) {
    throw InputError(fmt::format("{} has a meter [{}] already; --force replaces it", configuration.path(), meter.name));
  }
  if (!meter.table.empty() && std::filesystem::exists(table, error))
    check_output_path(table, force ? IfExists::replace : IfExists::refuse);
  configuration.set(meter.name, "device", std::string(meter.device->name));
  // pmlib knows only port numbers, which may have been swapped since the board was last seen.
  if (!configuration.find(meter.name)->settings.contains("usb_serial"))
    remember_port(configuration, meter.name, meter.port);
  meter.table.empty() ? configuration.remove(meter.name, "calibration")
                      : configuration.set(meter.name, "calibration", std::filesystem::path(table).filename());
}

int run_import(const ImportArguments& arguments) {
  constexpr std::size_t most_meters = 200;
  PmlibSettings imported =
      parse_pmlib_settings(read_file(arguments.settings, largest_settings_bytes), arguments.settings);
  for (const std::string& skipped : imported.skipped) say("skipped " + skipped);
  if (imported.meters.size() > most_meters)
    throw InputError(fmt::format("{} has over the limit of {} meters", arguments.settings, most_meters));
  give_safe_names(imported.meters);
  std::map<std::string, std::string> owner_of_port;
  for (const PmlibMeter& meter : imported.meters) {
    if (const auto [owner, is_new] = owner_of_port.emplace(meter.port, meter.name); !is_new)
      say(fmt::format("warning: '{}' and '{}' share the port {}, and only one meter can be on it; correct one",
                      owner->second, meter.name, printable(meter.port)));
  }

  // Nothing is written until all of it is known to fit.
  Configuration configuration = Configuration::load(arguments.config, true);
  configuration.check_writable();
  std::erase_if(imported.meters, [&](const PmlibMeter& meter) {
    const auto owners = sections_for_port(configuration, meter.port);
    if (owners.empty() || configuration.find(meter.name) != nullptr) return false;
    say(fmt::format("skipped '{}': {} is configured already, as [{}]", meter.name, meter.port, owners.front()->name));
    return true;
  });
  if (imported.meters.empty()) throw InputError(arguments.settings + " has no meter that can be imported");
  for (const PmlibMeter& meter : imported.meters) add_section(meter, arguments.force, configuration);
  for (const PmlibMeter& meter : imported.meters) {
    if (!meter.table.empty())
      replace_file(configuration.table_path_for(meter.name), format_calibration(meter.table, *meter.device), true);
  }
  configuration.save();

  for (const PmlibMeter& meter : imported.meters) {
    const Settings& settings = configuration.find(meter.name)->settings;
    say(fmt::format(
        "imported [{}]: {} on {}, {}{}", meter.name, meter.device->title, meter.port,
        meter.table.empty() ? "with no table" : "lines " + format_line_list(numbers_of(meter.table)),
        settings.contains("usb_serial") ? ", tied to USB serial number " + settings.at("usb_serial").value : ""));
  }
  say("left out: computers, descriptions and top frequencies, since every frame is read");
  say(fmt::format("wrote {}; try: powermeter stream --meter {}{}", configuration.path(), imported.meters.front().name,
                  arguments.config.empty() ? "" : " --config " + arguments.config));
  return success;
}

}  // namespace

Command import_command() {
  const auto arguments = std::make_shared<ImportArguments>();
  const Command::Group options{
      "Files",
      {
          {"SETTINGS", "FILE", "pmlib's settings.py or settings.json. It is read as text, never run",
           set_text(arguments->settings)},
          {"--config", "FILE", "The configuration to add to, in place of the usual one. Tables go beside it",
           set_text(arguments->config)},
          {"--force", "", "Replace meters and tables of the same names, keeping the previous files",
           set_flag(arguments->force)},
      }};
  return {"import-pmlib",
          "Take over the meters and calibrations of pmlib",
          {options},
          "  powermeter import-pmlib settings.py\n"
          "  sudo powermeter import-pmlib settings.json --config /etc/powermeter/powermeter.conf",
          [arguments] { return run_import(*arguments); }};
}

}  // namespace powermeter::cli
