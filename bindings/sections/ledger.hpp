#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "bindings/sections/costs.hpp"
#include "bindings/sections/energy_curve.hpp"

namespace powermeter::sections {

struct Ledger {
  MeterCosts meter;
  std::vector<ProcessCosts> processes;
  std::vector<Event> markers;         ///< The edges of the time in which any thread has a section open,
  std::vector<std::size_t> unmarked;  ///< but for these sections, which have too many.
  std::vector<std::string> warnings;
};

/// Where a trace's times lie on its meter's clock.
Nanos on_meter_clock(const Trace& trace, Nanos boot);

/// Shares one meter's energy among the threads of these processes, in one pass over their edges and its rows.
/// `index_of` has every name. `curve` is null if there is no meter. Throws `Error`.
Ledger share_energy(std::span<const Trace* const> traces, const std::map<std::string, std::size_t>& index_of,
                    EnergyCurve* curve);

}  // namespace powermeter::sections
