#include "bindings/library/resolved_source.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "bindings/library/simulator_sign.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/transport/port_name.hpp"
#include "firmware_sim/simulator.hpp"
#include "service/client/remote_source.hpp"

namespace powermeter {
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

ResolvedSource::ResolvedSource(Options options, double simulator_speed, SimulatorIn place)
    : options_(std::move(options)) {
  extras_.open_remote = service::open_remote;
  extras_.is_simulated = PortName(options_.port).is_simulator() || has_simulator_sign(options_.port);
  if (!PortName(options_.port).is_simulator()) return;
  const Device& device = find_device(options_.device);
  const auto lines = static_cast<std::size_t>(device.line_count);
  std::map<std::string, std::string> shared;  // Such as the addresses on a bus.
  for (const sim::ModelOption& option : sim::find_model_type(device.name).options) {
    if (const auto given = options_.device_options.find(std::string(option.name));
        given != options_.device_options.end())
      shared.insert(*given);
  }
  auto simulator = std::make_unique<sim::Simulator>(sim::SimulatorOptions{
      .device = std::string(device.name),
      .model = {.baud = options_.baud.value_or(0),
                .speed = simulator_speed,
                .load = sim::Load::hpc_job(lines, 1),
                .options = shared},
      .packet_seconds = simulator_speed > 1 ? 0.001 : 0.004,  // A packet must fit in the pseudo-terminal.
  });
  simulator->plug_in();
  options_.port = simulator->address();
  options_.reconnect = false;  // Its pseudo-terminal never comes back.
  if (device.sends_counts() && !device.describes_itself())
    extras_.default_table = parse_calibration(simulator->calibration(), "sim", device);

  if (place == SimulatorIn::thread) {
    thread_ = std::jthread([this, own = std::move(simulator)] { own->run(stop_); });
    return;
  }
  const pid_t parent = ::getpid();
  process_ = ::fork();
  if (process_ < 0) throw_errno("cannot start the simulator");
  if (process_ == 0) serve_until_parent_ends(*simulator, parent);
}

ResolvedSource::~ResolvedSource() {
  stop_.raise();
  if (process_ <= 0) return;
  ::kill(process_, SIGKILL);
  ::waitpid(process_, nullptr, 0);
}

}  // namespace powermeter
