#pragma once

#include <string>

#include "drivers/base/file.hpp"

// A simulator's port looks like any other. So it puts up a sign on this machine, by which results are marked as
// simulated.

namespace powermeter {

/// It stands while the result is kept.
UniqueFd put_up_simulator_sign(const std::string& port);

bool has_simulator_sign(const std::string& port);

}  // namespace powermeter
