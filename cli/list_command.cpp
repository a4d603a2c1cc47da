#include <memory>

#include <fmt/core.h>

#include "analysis/diagnose/diagnosis.hpp"
#include "analysis/energy/figures_json.hpp"
#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "cli/source_options.hpp"
#include "drivers/base/text.hpp"
#include "drivers/configuration/port_survey.hpp"
#include "drivers/recording/log_paths.hpp"

namespace powermeter::cli {
namespace {

struct ListArguments {
  std::string config;
  std::string json;
  std::string udev_port;
  bool force = false;
};

std::string ports_table(const std::vector<SurveyedPort>& ports) {
  const auto cell = [](const std::string& text) { return text.empty() ? "-" : printable(text); };
  std::vector<std::vector<std::string>> rows{
      {"PORT", "USB ID", "SERIAL NUMBER", "LIKELY METER", "CONFIGURED", "HELD BY", "STABLE PATH"}};
  for (const SurveyedPort& port : ports) {
    rows.push_back({port.device, cell(port.usb ? port.usb->usb_id() : ""), cell(port.usb ? port.usb->serial : ""),
                    cell(port.likely_meter), cell(port.configured_name),
                    cell(port.holder ? port.holder->describe() : ""),
                    port.stable_path.empty() ? "-" : port.stable_path});
  }
  return format_columns(rows);
}

std::string ports_json(const std::vector<SurveyedPort>& ports) {
  Json list = Json::array();
  for (const SurveyedPort& port : ports) {
    const UsbAdapter usb = port.usb.value_or(UsbAdapter{});
    list.push_back({{"port", port.device},
                    {"usb_id", text_or_null(port.usb ? usb.usb_id() : "")},
                    {"usb_serial", text_or_null(usb.serial)},
                    {"product", text_or_null(usb.product)},
                    {"stable_path", text_or_null(port.stable_path)},
                    {"device", text_or_null(port.likely_meter)},
                    {"meter", text_or_null(port.configured_name)},
                    {"holder", port.holder ? Json{{"name", port.holder->name}, {"pid", port.holder->pid}} : Json()}});
  }
  return json_text(list);
}

std::string rule_for(const std::string& port, const Configuration& configuration) {
  const std::optional<UsbAdapter> adapter = usb_adapter_of(port);
  if (!adapter)
    throw InputError(
        fmt::format("--udev: {} is not a USB serial port that is plugged in; `powermeter list` shows those", port));
  const auto sections = sections_for_port(configuration, port);
  return udev_rule(*adapter, !sections.empty()
                                 ? sections.front()->name
                                 : "meter-" + (adapter->serial.empty() ? adapter->socket : adapter->serial));
}

/// The ports are worth seeing even if the configuration is faulty.
Configuration load_or_warn(const std::string& path) {
  try {
    return Configuration::load(path);
  } catch (const InputError& error) {
    say(std::string("warning: ") + error.what());
    return {path, ""};
  }
}

int run_list(const ListArguments& arguments) {
  const Configuration configuration = load_or_warn(arguments.config);
  if (!arguments.udev_port.empty()) {
    write_result("-", rule_for(arguments.udev_port, configuration));
    return success;
  }
  const std::vector<SurveyedPort> ports = survey_ports(configuration);
  if (!arguments.json.empty()) {
    if (arguments.json != "-")
      check_output_path(arguments.json, arguments.force ? IfExists::replace : IfExists::refuse);
    write_result(arguments.json, ports_json(ports));
    return success;
  }
  if (!ports.empty()) write_result("-", ports_table(ports));
  if (ports.empty() || !ports.front().usb) say("there is no USB serial port; `powermeter doctor` may know why");
  std::vector<std::vector<std::string>> rows{{"DEVICE", "SENSORS OF THIS MACHINE"}};
  for (const HostSensors& sensors : survey_host_sensors()) {
    if (!sensors.is_absent)
      rows.push_back({sensors.device, sensors.problem.empty() ? printable(sensors.lines, 400)
                                                              : "cannot be read; see `powermeter doctor`"});
  }
  if (rows.size() > 1) write_result("-", (ports.empty() ? "" : "\n") + format_columns(rows));
  return success;
}

}  // namespace

Command list_command() {
  const auto arguments = std::make_shared<ListArguments>();
  const Command::Group options{
      "Output",
      {
          {"--json", "[FILE]", "Write JSON, to standard output unless a file is named", set_text(arguments->json)},
          {"--force", "", "Replace that file if it exists", set_flag(arguments->force)},
          {"--udev", "PORT", "Print a udev rule for this adapter: access, a stable name and low latency",
           set_text(arguments->udev_port)},
          config_option(arguments->config),
      }};
  return {"list",
          "Show the serial ports, without opening any, and this machine's own sensors",
          {options},
          "  powermeter list\n"
          "  powermeter list --udev /dev/ttyUSB0 | sudo tee -a /etc/udev/rules.d/69-powermeter-local.rules",
          [arguments] { return run_list(*arguments); }};
}

}  // namespace powermeter::cli
