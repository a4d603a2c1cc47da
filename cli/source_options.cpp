#include "cli/source_options.hpp"

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "cli/stop_signals.hpp"
#include "drivers/meters/devices.hpp"

namespace powermeter::cli {

Command::Group source_options(MeterArguments& arguments) {
  const auto set = [&arguments](const std::string& key) -> Setter {
    return [&arguments, key](const std::string& text) {
      std::string flag = key == "port" ? "PORT" : "--" + key;
      std::replace(flag.begin(), flag.end(), '_', '-');
      arguments.flags[key] = {text, flag};
    };
  };
  Command::Group group{
      "Meter",
      {
          {"[PORT]", "PORT", "A serial port, tcp://host:port, http://host:port/NAME, sim, a capture, wire bytes, or -",
           set("port")},
          {"-d,--device", "NAME", "The kind of meter: " + device_names(), set("device")},
          {"-m,--meter", "NAME", "A meter of the configuration, or rapl, hwmon or nvml, in place of PORT and --device",
           set_text(arguments.meter)},
          {"--lines", "LIST", "Numbers, ranges and names, such as 0-3,7,gpu (default: the table's, or all)",
           set("lines")},
          {"--calibration", "FILE", "A CSV table of line,name,voltage,slope,offset", set("calibration")},
          {"--quantities", "LIST", "Such as W,V,A; `powermeter devices` lists each meter's (default W)",
           set("quantities")},
          {"--max-watts", "WATTS", "The most that a line can draw; a value beyond it is left out", set("max_watts")},
          {"--baud", "RATE", "The meter's baud rate, if it is not the usual one", set("baud")},
          {"--latency", "TIME",
           "Longest delay before a row is delivered; 0 reads every packet (default 100ms; to a file, up to 400ms)",
           set("latency")},
          config_option(arguments.config),
      }};
  add_meter_options(devices(), set, group);
  return group;
}

Command::Group source_options(MeterArguments& arguments, std::vector<std::string>& meters) {
  Command::Group group = source_options(arguments);
  group.options.front().help = "A serial port, tcp://host:port, http://host:port/NAME, or sim";
  const auto is_meter = [](const Command::Option& option) { return option.names.ends_with("--meter"); };
  *std::find_if(group.options.begin(), group.options.end(), is_meter) = {
      "-m,--meter", "NAME", "A meter of the configuration, or rapl, hwmon or nvml; give it again for several",
      add_text(meters), true};
  return group;
}

void refuse_flags_for_several(const Settings& flags) {
  for (const auto& [key, setting] : flags) {
    if (key != "latency")
      throw InputError(fmt::format("with several meters, set `{}` for each in the configuration", key));
  }
}

Command::Option config_option(std::string& path) {
  return {"--config", "FILE", "The configuration file, in place of the usual one", set_text(path)};
}

Settings configure(const MeterArguments& arguments, Options& options) {
  const Selection selection = arguments.select();
  for (const std::string& warning : selection.warnings) say("warning: " + warning);
  apply_settings(selection.settings, options);
  return selection.settings;
}

SteadyReading read_steady_until_signal(OpenStream& stream) {
  std::stop_source stop;
  const StopSignals signals([&] { stop.request_stop(); });
  return read_steady(stream, stop.get_token());
}

}  // namespace powermeter::cli
