#pragma once

// What `doctor` can learn from a daemon.

#include "analysis/diagnose/diagnosis.hpp"

namespace powermeter::service {

/// For http://host:port/NAME.
Diagnosis check_served_meter(const std::string& url);

/// The address of this meter at a daemon of this machine that holds `port`, or that was started with this
/// configuration. Empty if there is none, or it cannot be asked.
std::string find_served_meter(const Configuration& configuration, const std::string& section, const std::string& port);

}  // namespace powermeter::service
