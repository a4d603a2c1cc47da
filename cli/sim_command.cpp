#include <unistd.h>

#include <array>
#include <limits>
#include <memory>

#include <fmt/core.h>

#include "bindings/library/simulator_sign.hpp"
#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "cli/sim_specs.hpp"
#include "cli/stop_signals.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/log_paths.hpp"
#include "drivers/transport/terminal_port.hpp"
#include "firmware_sim/truth.hpp"

namespace powermeter::cli {
namespace {

struct SimArguments {
  sim::SimulatorOptions simulator;
  std::string load = "hpc";
  std::string truth;
  std::string calibration;
  std::optional<Nanos> duration;
  bool is_controlled = false;
  bool force = false;
};

/// Obeys the faults and loads typed on standard input, until `stop` is raised or the time is up.
void supervise(sim::Simulator& simulator, const SimArguments& arguments, const Flag& stop) {
  const Nanos began = boot_time();
  int input = arguments.is_controlled ? STDIN_FILENO : -1;
  std::string typed;
  while (stop.wait(input, POLLIN, arguments.duration ? *arguments.duration - (boot_time() - began) : forever) ==
         Flag::Woken::by_descriptor) {
    std::array<std::uint8_t, 256> piece{};
    const ssize_t size = ::read(input, piece.data(), piece.size());
    typed += size > 0 ? as_text(Bytes(piece).first(static_cast<std::size_t>(size))) : "\n";
    if (size <= 0) input = -1;
    for (std::size_t end = 0; (end = typed.find('\n')) != std::string::npos; typed.erase(0, end + 1)) {
      const std::string_view line = trim(std::string_view(typed).substr(0, end));
      try {
        if (line.starts_with("load ")) {
          const std::size_t lines = sim::find_model_type(arguments.simulator.device).lines;
          simulator.set_load(parse_load(trim(line.substr(5)), lines, arguments.simulator.model.seed));
        } else if (!line.empty()) {
          simulator.inject(parse_fault(line));
        }
      } catch (const InputError& error) {
        say(fmt::format("'{}': {}", printable(line), error.what()));
      }
    }
  }
}

sim::Load make_load(const SimArguments& arguments, std::size_t lines) {
  try {
    return parse_load(arguments.load, lines, arguments.simulator.model.seed);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--load: {}", error.what()));
  }
}

int run_sim(const SimArguments& arguments) {
  sim::SimulatorOptions options = arguments.simulator;
  const sim::ModelType& type = sim::find_model_type(options.device);
  if (options.tcp && !options.link.empty()) throw InputError("give either --link or --tcp");
  if (options.model.baud != 0) check_baud(options.model.baud);
  options.model.load = make_load(arguments, type.lines);
  for (const std::string& path : {arguments.truth, arguments.calibration}) {
    if (!path.empty()) check_output_path(path, arguments.force ? IfExists::replace : IfExists::refuse);
  }

  Flag stop;
  const StopSignals signals([&] { stop.raise(); });
  std::optional<sim::TruthFile> truth;
  std::optional<sim::Simulator> simulator;
  std::uint64_t frames = 0;
  options.model.on_frame = [&](const sim::Frame& frame) {
    ++frames;
    if (truth) truth->add(simulator->unix_time(frame.seconds), frame);
  };
  simulator.emplace(options);
  if (!arguments.truth.empty()) truth.emplace(arguments.truth, type.lines);
  if (!arguments.calibration.empty()) {
    write_result(arguments.calibration, simulator->calibration());
  }
  // Scripts wait for the link or for this line, so both come after the table.
  simulator->plug_in();
  const UniqueFd sign = put_up_simulator_sign(simulator->address());
  write_result("-", simulator->address() + "\n");
  say(fmt::format("simulating; read it with: powermeter stream --device {} {}{}", type.name, simulator->address(),
                  arguments.calibration.empty() ? "" : " --calibration " + arguments.calibration));

  {
    const std::jthread supervisor([&] {
      supervise(*simulator, arguments, stop);
      stop.raise();
    });
    try {
      simulator->run(stop);
    } catch (...) {
      stop.raise();
      throw;
    }
  }
  if (truth) truth->flush();
  say(fmt::format("made {} frames; the meter was left {}", frames, simulator->state()));
  return success;
}

}  // namespace

Command sim_command() {
  const auto arguments = std::make_shared<SimArguments>();
  sim::SimulatorOptions& options = arguments->simulator;
  const auto set_seconds = [](double& target, double least) {
    return [&target, least](const std::string& text) {
      target = to_seconds(to_duration(text));
      if (target < least) throw InputError(fmt::format("expected at least {} s", least));
    };
  };
  Command::Group meter{
      "Meter",
      {
          {"-d,--device", "NAME", "The meter to simulate", set_text(options.device)},
          {"--link", "PATH", "Keep a link here to the pseudo-terminal", set_text(options.link)},
          {"--tcp", "HOST:PORT", "Be a serial server instead; port 0 picks a free one",
           [&options](const std::string& text) { options.tcp = TcpAddress::parse(text); }},
          {"--baud", "RATE", "The meter's baud rate; any other garbles the line", set_baud(options.model.baud)},
          {"--speed", "FACTOR", "The pace of its crystal, such as 1.02", set_number(options.model.speed, 0.01, 2000)},
          {"--lump", "TIME", "How often USB hands bytes over (default 4ms)", set_seconds(options.packet_seconds, 1e-4)},
          {"--boot-delay", "TIME", "Reset into a bootloader whenever the port is opened",
           set_seconds(options.boot_seconds, 0)},
          {"--streaming", "", "Begin as a crashed program would have left it", set_flag(options.is_streaming)},
      }};
  const auto set_model_option = [&options](const std::string& name) -> Setter {
    return [&options, name](const std::string& text) { options.model.options[name] = text; };
  };
  add_meter_options(sim::model_types(), set_model_option, meter);
  Command::Group signal{
      "Load and faults",
      {
          {"--load", "LOAD", "On each line: constant:W, square:LOW,HIGH,PERIOD, hpc (default) or csv:FILE",
           set_text(arguments->load)},
          {"--noise", "SIZE", "Deviation in counts, or hundredths of a watt (default 1)",
           set_number(options.model.noise, 0, 1000)},
          {"--fault", "FAULT",
           "lose[=N], add[=N], noise=N, flip, stall[=T], batch=T, jitter=T, mute[=T], unplug[=T], reboot or hang; then "
           "@T for once, or /T for "
           "about every T",
           [&options](const std::string& text) { options.faults.push_back(parse_fault(text)); }, true},
          {"--control", "", "Also take lines from standard input: a fault, or 'load LOAD'",
           set_flag(arguments->is_controlled)},
          {"--seed", "N", "Decides sensors, load, noise and faults (default 1)",
           [&options](const std::string& text) {
             options.model.seed = to_whole_number(text, 0, std::numeric_limits<std::uint64_t>::max());
           }},
          {"--duration", "TIME", "End after this long", set_duration(arguments->duration)},
      }};
  Command::Group output{
      "Output",
      {
          {"--write-calibration", "FILE", "Write the meter's true calibration table", set_text(arguments->calibration)},
          {"--truth", "FILE", "Write the true time and watts of every frame made", set_text(arguments->truth)},
          {"--force", "", "Replace those files if they exist", set_flag(arguments->force)},
      }};
  return {"sim",
          "Simulate a meter on a pseudo-terminal or a TCP port",
          {meter, signal, output},
          "  powermeter sim --device ardupower --link ./meter --write-calibration board.csv\n"
          "  powermeter sim --device lmg450 --tcp 127.0.0.1:4001 --load square:50,80,2s\n"
          "  powermeter sim --device ardupower --link ./meter --fault lose/2s --fault unplug=3s@10s",
          [arguments] { return run_sim(*arguments); }};
}

}  // namespace powermeter::cli
