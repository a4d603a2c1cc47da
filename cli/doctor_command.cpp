#include <algorithm>
#include <array>
#include <memory>

#include <fmt/core.h>

#include "analysis/diagnose/diagnosis.hpp"
#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "cli/source_options.hpp"
#include "drivers/transport/port_holder.hpp"
#include "drivers/transport/port_name.hpp"
#include "drivers/transport/usb_adapter.hpp"
#include "service/daemon/daemon_diagnosis.hpp"

namespace powermeter::cli {
namespace {

using Level = Diagnosis::Level;

struct DoctorArguments {
  MeterArguments meter;
  std::chrono::microseconds duration = std::chrono::seconds(2);
};

class Doctor {
 public:
  int run(const DoctorArguments& arguments) {
    Configuration configuration("", "");
    try {
      const bool goes_by_port = arguments.meter.meter.empty() && arguments.meter.name_a_meter();
      configuration = goes_by_port ? Configuration::load(arguments.meter.config)
                                   : Configuration::load_keeping_faults(arguments.meter.config);
      const auto ask_daemon = [&](const std::string& section, const std::string& port) {
        const std::string url =
            PortName(port).is_daemon() ? port : service::find_served_meter(configuration, section, port);
        return url.empty() ? std::nullopt : std::optional(service::check_served_meter(url));
      };
      if (!arguments.meter.name_a_meter()) report(check_configuration(configuration, ask_daemon));
    } catch (const InputError& error) {
      report({{Level::problem, error.what(), "edit that file; the manual page lists its keys"}});
      if (!arguments.meter.meter.empty()) return failure;
    }
    if (arguments.meter.name_a_meter()) {
      examine_meter(configuration, arguments);
    } else {
      const std::vector<UsbAdapter> adapters = list_usb_adapters();
      if (adapters.empty()) report(explain_no_ports());
      for (const UsbAdapter& adapter : adapters) report(check_port(adapter.device));
      report(check_host_sensors());
    }
    return problems_ > 0 ? failure : success;
  }

 private:
  void report(const Diagnoses& findings) {
    constexpr std::array labels{"ok", "untried", "warning", "PROBLEM"};
    for (const Diagnosis& finding : findings) {
      problems_ += finding.level == Level::problem ? 1 : 0;
      write_result("-", fmt::format("{:9}{}\n{}", labels.at(static_cast<std::size_t>(finding.level)), finding.text,
                                    finding.remedy.empty() ? "" : fmt::format("{:9}to fix: {}\n", "", finding.remedy)));
    }
  }

  void examine_meter(const Configuration& configuration, const DoctorArguments& arguments) {
    const int problems_before = problems_;
    try {
      const Selection selection = select_meter(configuration, arguments.meter.meter, arguments.meter.flags);
      if (!selection.meter.empty())
        report({{Level::fine, fmt::format("this is [{}] of {}", selection.meter, configuration.path())}});
      for (const std::string& warning : selection.warnings)
        report({{Level::warning, warning, "edit " + configuration.path()}});
      Options options{.duration = arguments.duration, .reconnect = false};
      apply_settings(selection.settings, options);
      options.quantities.clear();

      const std::vector<std::string> ports = ports_of(options);
      const bool may_be_served =
          !PortName(options.port).is_daemon() && (!arguments.meter.flags.contains("port") || !ports.empty());
      if (const std::string url = may_be_served ? service::find_served_meter(configuration, selection.meter,
                                                                             ports.empty() ? "" : ports.front())
                                                : "";
          !url.empty()) {
        report({service::check_served_meter(url)});
        options = {.port = url, .duration = arguments.duration, .reconnect = false};
      } else {
        for (const std::string& port : ports) {
          report(check_port(port));
          if (find_holder(port)) return;
        }
      }
      if (problems_ > problems_before) return;
      if (options.device.empty() && !PortName(options.port).is_daemon()) {
        report({{Level::warning, "the meter itself was not tried", "give --device"}});
        return;
      }
      const ResolvedSource source(options);
      OpenStream stream = open_stream(source.options(), source.extras());
      show_status("reading...");
      report(check_reading(stream, read_steady_until_signal(stream)));
    } catch (const Error& error) {
      report({Diagnosis::of_error(Level::problem, error.what(), "check that name, and the cable")});
    }
  }

  static std::vector<std::string> ports_of(const Options& options) {
    std::vector<std::string> ports;
    if (options.usb_serial.empty() && PortName(options.port).is_serial()) ports.push_back(options.port);
    for (const UsbAdapter& adapter : list_usb_adapters()) {
      if (!options.usb_serial.empty() && adapter.serial == options.usb_serial) ports.push_back(adapter.device);
    }
    return ports.size() > 1 && !options.port.empty() ? std::vector{options.port} : ports;
  }

  int problems_ = 0;
};

}  // namespace

Command doctor_command() {
  const auto arguments = std::make_shared<DoctorArguments>();
  const Command::Group reading{
      "Reading",
      {{"--duration", "TIME", "How long to read the meter (default 2s)", set_duration(arguments->duration)}}};
  return {"doctor",
          "Check the machine, and a meter if one is named, and say how to fix what is wrong",
          {source_options(arguments->meter), reading},
          "  powermeter doctor\n"
          "  powermeter doctor --device ardupower /dev/ttyACM0",
          [arguments] { return Doctor().run(*arguments); }};
}

}  // namespace powermeter::cli
