#include "cli/source_options.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include <fmt/core.h>

#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "cli/simulator_sign.hpp"
#include "cli/stop_signals.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/transport/port_name.hpp"
#include "firmware_sim/simulator.hpp"
#include "service/client/remote_source.hpp"

namespace powermeter::cli {
namespace {

[[noreturn]] void serve_until_parent_ends(sim::Simulator& simulator, pid_t parent) noexcept {
  ::setpgid(0, 0);  // A meter does not notice Ctrl-C or Ctrl-Z.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A daemon that reloads has ports, locks and sockets open, which must close when it closes them.
  const auto own = static_cast<unsigned>(simulator.fd());
  ::close_range(0, own - 1, 0);
  ::close_range(own + 1, ~0U, 0);
  if (::getppid() == parent) simulator.run(Flag());
  ::_exit(0);
}

}  // namespace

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
          {"-m,--meter", "NAME", "A meter of the configuration, in place of PORT and --device",
           set_text(arguments.meter)},
          {"--lines", "LIST", "Numbers, ranges and names, such as 0-3,7,gpu (default: the table's, or all)",
           set("lines")},
          {"--calibration", "FILE", "A CSV table of line,name,voltage,slope,offset", set("calibration")},
          {"--quantities", "LIST", "Such as W,V,A; `powermeter devices` lists each meter's (default W)",
           set("quantities")},
          {"--max-watts", "WATTS", "The most that a line can draw; a value beyond it is left out", set("max_watts")},
          {"--baud", "RATE", "The meter's baud rate, if it is not the usual one", set("baud")},
          {"--latency", "TIME", "Longest delay before a row is delivered; 0 reads every packet (default 100ms)",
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
      "-m,--meter", "NAME", "A meter of the configuration; give it again for several", add_text(meters), true};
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

void configure(const MeterArguments& arguments, Options& options) {
  if (!arguments.name_a_meter()) throw InputError("give a PORT, or --meter NAME; `powermeter list` shows both");
  // A recording does not depend on this machine's meters, so a fault in their configuration must not stop it.
  const bool needs_file =
      !arguments.meter.empty() || !arguments.config.empty() || PortName(arguments.flags.at("port").value).is_meter();
  const Selection selection =
      needs_file ? select_meter(Configuration::load(arguments.config), arguments.meter, arguments.flags)
                 : Selection{{}, arguments.flags};
  for (const std::string& warning : selection.warnings) say("warning: " + warning);
  apply_settings(selection.settings, options);
}

SteadyReading read_steady_until_signal(OpenStream& stream) {
  std::stop_source stop;
  const StopSignals signals([&] { stop.request_stop(); });
  return read_steady(stream, stop.get_token());
}

ResolvedSource::ResolvedSource(Options options, double simulator_speed) : options_(std::move(options)) {
  extras_.open_remote = service::open_remote;
  extras_.is_simulated = PortName(options_.port).is_simulator() || has_simulator_sign(options_.port);
  if (!PortName(options_.port).is_simulator()) return;
  const Device& device = find_device(options_.device);
  const auto lines = static_cast<std::size_t>(device.line_count);
  sim::Simulator simulator({
      .device = std::string(device.name),
      .model = {.baud = options_.baud.value_or(0), .speed = simulator_speed, .load = sim::Load::hpc_job(lines, 1)},
      .packet_seconds = simulator_speed > 1 ? 0.001 : 0.004,  // A packet must fit in the pseudo-terminal.
  });
  simulator.plug_in();
  options_.port = simulator.address();
  options_.reconnect = false;  // Its pseudo-terminal never comes back.
  if (!device.describes_itself()) extras_.default_table = parse_calibration(simulator.calibration(), "sim", device);

  const pid_t parent = ::getpid();
  simulator_ = ::fork();
  if (simulator_ < 0) throw_errno("cannot start the simulator");
  if (simulator_ == 0) serve_until_parent_ends(simulator, parent);
}

ResolvedSource::~ResolvedSource() {
  if (simulator_ <= 0) return;
  ::kill(simulator_, SIGKILL);
  ::waitpid(simulator_, nullptr, 0);
}

}  // namespace powermeter::cli
