#pragma once

#include <string>
#include <vector>

#include "analysis/calibrate/steady_reading.hpp"
#include "drivers/configuration/configuration.hpp"

// The checks of `doctor`.

namespace powermeter {

struct Diagnosis {
  enum class Level { fine, untried, warning, problem };
  Level level = Level::fine;
  std::string text;
  std::string remedy{};  ///< Given for a warning or a problem.

  /// An error's message ends with what to try, after a semicolon.
  static Diagnosis of_error(Level level, const std::string& message, std::string usual_remedy = {});
};
using Diagnoses = std::vector<Diagnosis>;

/// Whether each meter's options, table and port hold together.
/// `ask_daemon` gets a section's name and port, and says how a daemon finds that meter, if one reads it.
using DaemonQuestion = std::function<std::optional<Diagnosis>(const std::string&, const std::string&)>;
Diagnoses check_configuration(const Configuration& configuration, const DaemonQuestion& ask_daemon);

/// Permission, holder, adapter latency and meddling services, without opening the port.
Diagnoses check_port(const std::string& port);

/// What `--device rapl` and its like would read on this machine.
struct HostSensors {
  std::string device;
  std::string lines{};    ///< Their names, or
  std::string problem{};  ///< why there are none, and after a semicolon what to try.
  bool is_absent = false;
};
std::vector<HostSensors> survey_host_sensors();
Diagnoses check_host_sensors();

/// For when no USB serial port is there at all.
Diagnoses explain_no_ports();

/// Rate, framing, clipping and calibration.
Diagnoses check_reading(const OpenStream& stream, const SteadyReading& reading);

}  // namespace powermeter
