#pragma once

#include "drivers/configuration/selection.hpp"
#include "service/daemon/served_meter.hpp"

namespace powermeter::cli {

/// What `serve` is to read: the sections in `names`, or the meter of the flags, or else the whole configuration. Among
/// several, one that is faulty gets a plan that says why. `own_name` is for a single meter. Throws `InputError`.
std::vector<service::MeterPlan> plan_meters(const MeterArguments& source, std::vector<std::string> names,
                                            const std::string& own_name);

}  // namespace powermeter::cli
