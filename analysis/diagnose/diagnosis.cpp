#include "analysis/diagnose/diagnosis.hpp"

#include <unistd.h>

#include <cmath>
#include <filesystem>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/configuration/selection.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/meters/host/sensor.hpp"
#include "drivers/transport/port_holder.hpp"
#include "drivers/transport/port_name.hpp"
#include "drivers/transport/terminal_port.hpp"
#include "drivers/transport/usb_adapter.hpp"
#include "drivers/transport/usbtmc_port.hpp"

namespace powermeter {
namespace {

using Level = Diagnosis::Level;

constexpr const char* remove_brltty =
    "unless you use a braille display: sudo apt remove brltty, then plug the meter in again";

bool is_running(std::string_view program) {
  return !find_processes(program).empty();
}

std::string install_rule(const std::string& port) {
  return fmt::format(
      "powermeter list --udev {} | sudo tee -a /etc/udev/rules.d/69-powermeter-local.rules, then plug it in again",
      port);
}

/// Returns the port that the meter is on, or nothing if it is not there.
std::optional<std::string> check_presence(const Configuration& configuration, const Configuration::Section& section,
                                          const Options& options, Diagnoses& findings) {
  std::string port = options.usb_serial.empty() ? options.port : "";
  for (const UsbAdapter& adapter : list_usb_adapters()) {
    if (port.empty() && !options.usb_serial.empty() && adapter.serial == options.usb_serial) port = adapter.device;
  }
  std::error_code error;
  if (port.empty() || (port.starts_with('/') && !std::filesystem::exists(port, error))) {
    findings.push_back({Level::warning, fmt::format("[{}]: its meter is not plugged in", section.name),
                        "plug it in; `powermeter list` shows what is"});
    return std::nullopt;
  }
  if (const auto owners = sections_for_port(configuration, port); owners.size() > 1 && owners.back() == &section) {
    findings.push_back({Level::problem,
                        fmt::format("both [{}] and [{}] describe {}", owners.front()->name, section.name, port),
                        "remove one from " + configuration.path()});
  }
  return port;
}

void check_section(const Configuration& configuration, const Configuration::Section& section,
                   const DaemonQuestion& ask_daemon, Diagnoses& findings) {
  const auto about = [&](std::string_view text) { return fmt::format("[{}]: {}", section.name, text); };
  const std::string edit = fmt::format("edit {}, from row {}", configuration.path(), section.first_row + 1);
  try {
    if (!section.fault.empty()) throw InputError(section.fault);
    const Selection selection = select_meter(configuration, section.name, {});
    for (const std::string& warning : selection.warnings) findings.push_back({Level::warning, warning, edit});
    Options options;
    apply_settings(selection.settings, options);
    const bool is_remote = PortName(options.port).is_daemon();
    if (is_remote) PortName(options.port).check();
    const std::optional<std::string> port = is_remote || is_host_device(options.device)
                                                ? options.port
                                                : check_presence(configuration, section, options, findings);
    if (const std::optional<Diagnosis> served = ask_daemon(section.name, port.value_or(""))) {
      findings.push_back({served->level, about(served->text), served->remedy});
      return;
    }
    const Setup setup = check_options(options);
    if (setup.device->describes_itself() || setup.has_values()) {
      const std::string lines = setup.device->describes_itself() ? "which lists its own sensors"
                                                                 : "lines " + format_line_list(setup.request.lines);
      if (port)
        findings.push_back(
            {Level::untried, about(fmt::format("{}, {}; `doctor --meter` reads it", setup.device->title, lines))});
    } else {
      findings.push_back({Level::warning, about("it has no calibration, so it gives only counts"),
                          fmt::format("powermeter calibrate --meter '{}'", section.name)});
    }
  } catch (const InputError& error) {
    findings.push_back({Level::problem, about(error.what()), edit});
  }
}

void check_line(const SteadyLine& steady, const Device& device, Diagnoses& findings) {
  const Line& line = steady.line;
  const std::string redo = fmt::format("powermeter calibrate with --lines {} --redo", line.number);
  if (steady.clipped > 0) {
    findings.push_back({Level::problem, fmt::format("{} was clipped in {} readings", line.name, steady.clipped),
                        device.max_count == 0 ? "choose a larger range for that channel on the meter"
                                              : "its current is beyond the sensor's range, or it has no sensor: spread "
                                                "the load, or leave the line out"});
  }
  if (const std::optional<std::string> oddity = describe_oddity(line, device)) {
    findings.push_back({Level::warning, *oddity, "check the table's columns and units, or " + redo});
  }
  if (device.sends_counts() && !line.calibration) return;
  const double watts = line.calibration ? line.calibration->watts(steady.mean) : steady.mean;
  if (std::isnan(watts)) {
    findings.push_back(
        {Level::warning, line.name + " gives no value", "check that channel's range on the meter, and any max_watts"});
  } else if (watts < -0.5) {
    findings.push_back({Level::warning, fmt::format("{} reads {:.1f} W", line.name, watts),
                        "check which way it is wired" + (line.calibration ? ", or " + redo : "")});
  } else if (steady.clipped == 0) {
    findings.push_back({Level::fine, fmt::format("{} reads {:.1f} W", line.name, watts)});
  }
}

}  // namespace

Diagnoses check_configuration(const Configuration& configuration, const DaemonQuestion& ask_daemon) {
  if (configuration.sections().empty()) return {{Level::fine, "no meter is configured yet"}};
  Diagnoses findings{{Level::fine, "the configuration is " + configuration.path()}};
  for (const Configuration::Section& section : configuration.sections())
    check_section(configuration, section, ask_daemon, findings);
  return findings;
}

Diagnoses check_port(const std::string& port) {
  std::error_code error;
  if (!std::filesystem::exists(port, error)) {
    Diagnoses findings{
        {Level::problem, port + " is not there", "plug the meter in; `powermeter list` shows the ports"}};
    if (is_running("brltty"))
      findings.push_back({Level::warning, "brltty is running, and may have seized it", remove_brltty});
    return findings;
  }
  Diagnoses findings;
  if (::access(port.c_str(), R_OK | W_OK) != 0)
    findings.push_back({Level::problem, "no permission to open " + port, permission_advice(port)});
  if (const std::optional<Process> holder = find_holder(port); holder && holder->is_daemon()) {
    findings.push_back(
        {Level::untried, fmt::format("{} is read by the daemon, {}; `powermeter status` shows how it fares", port,
                                     holder->describe())});
  } else if (holder) {
    findings.push_back({Level::problem, fmt::format("{} is in use by {}", port, holder->describe()),
                        fmt::format("stop it, as with: kill {}", holder->pid)});
  }
  std::string likely;
  if (const std::optional<UsbAdapter> adapter = usb_adapter_of(port)) {
    for (const Device& device : devices()) {
      if (device.usb_ids.find(adapter->usb_id()) == std::string_view::npos) continue;
      likely += fmt::format("{}--device {}", likely.empty() ? "; its USB id suggests " : " or ", device.name);
    }
    if (!is_usbtmc(port) && is_running("ModemManager") && !has_udev_property(port, "ID_MM_DEVICE_IGNORE=1")) {
      findings.push_back({Level::warning,
                          fmt::format("ModemManager is running, and will send {} commands when it is plugged in", port),
                          install_rule(port)});
    }
    const bool looks_like_braille = adapter->usb_id() == "1a86:7523" || adapter->usb_id() == "0403:6001";
    if (looks_like_braille && is_running("brltty")) {
      findings.push_back({Level::warning, fmt::format("brltty is running, and may seize {}", port), remove_brltty});
    }
    if (adapter->latency_ms > 1) {
      findings.push_back({Level::warning,
                          fmt::format("{} keeps bytes back for {} ms", port, adapter->latency_ms.value_or(0)),
                          install_rule(port)});
    }
  }
  if (findings.empty()) findings.push_back({Level::fine, port + " is free, and you may open it" + likely});
  return findings;
}

Diagnosis Diagnosis::of_error(Level level, const std::string& message, std::string usual_remedy) {
  const std::size_t advice = message.find("; ");
  return {level, message.substr(0, advice),
          advice == std::string::npos ? std::move(usual_remedy) : message.substr(advice + 2)};
}

std::vector<HostSensors> survey_host_sensors() {
  std::vector<HostSensors> all;
  for (const Device& device : devices()) {
    if (!device.port.is_host) continue;
    HostSensors& sensors = all.emplace_back(HostSensors{std::string(device.name)});
    try {
      sensors.lines = join(open_stream({.device = sensors.device}).schema.columns, ", ", &Line::name);
    } catch (const Error& error) {
      sensors.problem = error.what();
      sensors.is_absent = error.code() == host::no_sensor;
    }
  }
  return all;
}

Diagnoses check_host_sensors() {
  Diagnoses findings;
  for (const HostSensors& sensors : survey_host_sensors()) {
    if (sensors.is_absent) continue;
    const std::string option = "--device " + sensors.device;
    findings.push_back(sensors.problem.empty()
                           ? Diagnosis{Level::fine, option + " reads " + printable(sensors.lines, 400)}
                           : Diagnosis::of_error(Level::warning, option + ": " + sensors.problem));
  }
  if (findings.empty())
    findings.push_back({Level::fine, "this machine has no power sensors of its own, as is usual for a virtual one"});
  return findings;
}

Diagnoses explain_no_ports() {
  if (is_running("brltty"))
    return {{Level::problem, "there is no USB serial port, and brltty is running, which seizes some", remove_brltty}};
  return {{Level::warning, "there is no USB serial port",
           "plug the meter in, with a cable that carries data; `sudo dmesg | tail` shows what the kernel saw"}};
}

Diagnoses check_reading(const OpenStream& stream, const SteadyReading& reading) {
  Diagnoses findings;
  const double nominal = 1 / stream.schema.period_seconds;
  if (const std::optional<double> rate = reading.frames_per_second) {
    std::string text = fmt::format("{:.1f} frames/s", *rate);
    if (stream.setup.device->is_rate_known) text += fmt::format(", {:.0f}% of the nominal rate", 100 * *rate / nominal);
    findings.push_back(
        std::fabs(*rate / nominal - 1) < 0.05 || !stream.setup.device->is_rate_known
            ? Diagnosis{Level::fine, text}
            : Diagnosis{Level::warning, text, "check that --baud is the meter's rate; `powermeter bench` shows more"});
  }
  if (reading.totals.gaps == 0) {
    findings.push_back({Level::fine, fmt::format("{} frames, none damaged or lost", reading.totals.frames)});
  } else {
    findings.push_back(
        {Level::problem,
         fmt::format("{} frames came and about {} were lost", reading.totals.frames, reading.totals.frames_lost),
         "try another cable or socket, with no hub, and make sure that nothing else reads the port"});
  }
  if (reading.totals.impossible_values > 0) {
    findings.push_back({Level::problem, count_of(reading.totals.impossible_values, "value") + " could not be true",
                        "raise max_watts if it is too low, or else try another cable"});
  }
  if (reading.totals.line_errors > 0) {
    findings.push_back({Level::problem,
                        "the kernel counted " + count_of(reading.totals.line_errors, "error") + " on the line",
                        "check --baud, and try a shorter cable"});
  }
  if (!stream.schema.has_watts())
    findings.push_back({Level::warning, "there is no calibration, so it gives only counts",
                        "powermeter calibrate, or powermeter import-pmlib"});
  if (stream.setup.device->describes_itself()) {
    for (const std::string& warning : stream.schema.warnings)
      findings.push_back(
          {Level::warning, warning, stream.schema.max_count > 0 ? "check the table, or choose with --lines" : ""});
  }
  for (const SteadyLine& line : reading.lines) check_line(line, *stream.setup.device, findings);
  return findings;
}

}  // namespace powermeter
