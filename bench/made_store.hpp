#pragma once

#include <chrono>
#include <string>

#include <powermeter/samples.hpp>

namespace powermeter::bench {

/// Writes what a daemon would have stored of a 16-line Ardupower, in a meter's folder.
/// Its readings have the simulator's noise, and its load changes twice a second.
void make_store(const std::string& folder, Time from, std::chrono::microseconds length);

}  // namespace powermeter::bench
