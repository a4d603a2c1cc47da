#include <filesystem>
#include <memory>

#include <fmt/format.h>

#include "cli/console.hpp"
#include "cli/source_options.hpp"
#include "drivers/base/text.hpp"
#include "drivers/meters/devices.hpp"

namespace powermeter::cli {
namespace {

std::string describe_settings(const std::string& title, Settings settings) {
  Options options;
  apply_settings(settings, options);
  const auto by_default = [&](std::string_view key, std::string value) {
    settings.emplace(key, Setting{std::move(value), "default"});
  };
  if (!options.device.empty()) {
    const Device& device = find_device(options.device);
    by_default("baud", std::to_string(device.port.baud));
    for (const DeviceOption& option : device.options) by_default(option.name, std::string(option.default_value));
  }
  by_default("lines", settings.contains("calibration") ? "(the table's)" : "(all)");
  by_default("calibration", "(none)");
  by_default("quantities", "W");
  by_default("latency", fmt::format("{}ms", Options{}.latency.count() / 1000));

  std::vector<std::vector<std::string>> rows;
  for (const auto& [key, setting] : settings) rows.push_back({key, "= " + setting.value, "# " + setting.origin});
  return fmt::format("\n{}\n{}", title, format_columns(rows));
}

int run_config(const MeterArguments& arguments) {
  const Configuration configuration = Configuration::load(arguments.config);
  std::error_code error;
  std::string text =
      std::filesystem::exists(configuration.path(), error)
          ? fmt::format("# Read from {}\n", configuration.path())
          : fmt::format("# There is no configuration in {}\n", fmt::join(Configuration::usual_places(), " or "));
  if (arguments.name_a_meter()) {
    const Selection selection = select_meter(configuration, arguments.meter, arguments.flags);
    for (const std::string& warning : selection.warnings) say("warning: " + warning);
    text += describe_settings(
        selection.meter.empty() ? "# No section describes this port" : fmt::format("[{}]", selection.meter),
        selection.settings);
  } else {
    for (const Configuration::Section& section : configuration.sections()) {
      Settings settings = arguments.flags;
      settings.insert(section.settings.begin(), section.settings.end());
      text += describe_settings(fmt::format("[{}]", section.name), settings);
    }
  }
  write_result("-", text);
  return success;
}

}  // namespace

Command config_command() {
  const auto arguments = std::make_shared<MeterArguments>();
  return {"config",
          "Show the settings in force, and where each comes from",
          {source_options(*arguments)},
          "  powermeter config\n"
          "  powermeter config /dev/ttyACM0 --lines 0-3",
          [arguments] { return run_config(*arguments); }};
}

}  // namespace powermeter::cli
