#pragma once

#include <string>
#include <vector>

#include "analysis/calibrate/steady_reading.hpp"
#include "drivers/configuration/configuration.hpp"

// The checks of `doctor`.

namespace powermeter {

struct Finding {
  enum class Level { fine, warning, problem };
  Level level = Level::fine;
  std::string text;
  std::string mend{};  ///< Given for all but `fine`.
};
using Findings = std::vector<Finding>;

/// Whether each meter's options, table and port hold together.
Findings check_configuration(const Configuration& configuration);

/// Permission, holder, adapter latency and meddling services, without opening the port.
Findings check_port(const std::string& port);

/// For when no USB serial port is there at all.
Findings explain_no_ports();

/// Rate, framing, clipping and calibration.
Findings check_reading(const OpenStream& stream, const SteadyReading& reading);

}  // namespace powermeter
