#pragma once

#include "analysis/calibrate/steady_reading.hpp"
#include "bindings/library/resolved_source.hpp"
#include "cli/command.hpp"
#include "drivers/configuration/selection.hpp"

namespace powermeter::cli {

/// The options of every command that reads a meter.
Command::Group source_options(MeterArguments& arguments);
/// The same for a command that takes only live meters, and any number of them.
Command::Group source_options(MeterArguments& arguments, std::vector<std::string>& meters);
Command::Option config_option(std::string& path);

/// Throws `InputError` for flags that cannot be meant for several meters at once.
void refuse_flags_for_several(const Settings& flags);

/// Sets the options that the flags and the configuration decide, and says any warning. Returns those settings.
Settings configure(const MeterArguments& arguments, Options& options);

/// `read_steady`, which Ctrl-C can interrupt.
SteadyReading read_steady_until_signal(OpenStream& stream);

}  // namespace powermeter::cli
