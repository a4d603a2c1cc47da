#pragma once

#include <map>
#include <string>

#include "drivers/base/file.hpp"
#include "drivers/base/host_clock.hpp"

// A report that a driver puts together from what its meter says or does, such as its ranges or its pace.

namespace powermeter {

using Facts = std::map<std::string, std::string>;

std::string format_facts(const Facts& facts);

/// Empty if the report is of another kind.
Facts parse_facts(std::string_view report);

/// The size of the facts that these bytes begin with, or 0.
std::size_t facts_size(Bytes bytes);

/// The time between the readings of a meter that sets its own pace, as the fact "cycle" has it.
double cycle_in(std::string_view report, double otherwise);

/// What --cycle says, or nothing for "auto". Throws `InputError`.
std::optional<Nanos> parse_cycle(const std::string& text, Nanos shortest, Nanos longest);

}  // namespace powermeter
