#pragma once

// How a result was measured. docs/results.md lists the members.

#include "analysis/energy/figures_json.hpp"

namespace powermeter {

/// `start` has the members of a `start` event, as far as they are known.
Json describe_meter_for_method(const std::string& name, const Json& start);

/// With this version, and the meters as they are described above.
Json begin_method(Time began, Json meters);

/// Adds this machine: its name, CPU, kernel, governor and turbo.
void add_host_to_method(Json& method);

bool is_simulated(const Json& method);

/// A paragraph for a paper. Empty unless it is that of a `run`.
std::string describe_method(const Json& method);

/// Such as "another calibration". Empty if the meters are the same, or either method is not known.
std::string meter_difference(const Json& before, const Json& now);

}  // namespace powermeter
