#pragma once

#include <string>
#include <vector>

#include "drivers/configuration/configuration.hpp"

namespace powermeter {

struct Selection {
  std::string meter;  ///< The section's name, or empty if none applies.
  Settings settings;  ///< Its settings, with the flags laid over them.
  std::vector<std::string> warnings{};
};

/// The section called `meter` or, if that is empty, the one for the port among the flags.
/// Throws `InputError` where one board's calibration could end up on another.
Selection select_meter(const Configuration& configuration, const std::string& meter, const Settings& flags);

/// The sections that describe what is on this port now.
std::vector<const Configuration::Section*> sections_for_port(const Configuration& configuration,
                                                             const std::string& port);

/// Records in a section how to find this port's meter again, whatever its number will be.
void remember_port(Configuration& configuration, const std::string& meter, const std::string& port);

/// Which meter the user means, before the configuration is consulted.
struct MeterArguments {
  Settings flags;
  std::string meter;
  std::string config;

  [[nodiscard]] bool name_a_meter() const;

  /// Reads the configuration if it can matter. Throws `InputError`.
  [[nodiscard]] Selection select() const;
};

}  // namespace powermeter
