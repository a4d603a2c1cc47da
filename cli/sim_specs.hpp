#pragma once

#include <string>
#include <string_view>

#include "firmware_sim/simulator.hpp"

// Loads and faults as they are typed. Everything throws `InputError`.

namespace powermeter::cli {

/// "constant:W", "square:LOW,HIGH,PERIOD", "hpc" or "csv:FILE".
sim::Load parse_load(std::string_view spec, std::size_t lines, std::uint64_t seed);

/// From a log: a column `time`, and one ending in `_W` for each line.
sim::Load parse_load_table(std::string_view bytes, const std::string& source);

/// KIND[=AMOUNT][@TIME | /MEAN_GAP]
sim::Fault parse_fault(std::string_view spec);

}  // namespace powermeter::cli
