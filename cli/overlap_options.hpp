#pragma once

#include "analysis/logs/overlap.hpp"
#include "cli/command.hpp"
#include "drivers/configuration/configuration.hpp"

namespace powermeter::cli {

Command::Group overlap_options(DeclaredOverlap& declared);

/// Adds what one meter's settings say.
void add_declared_overlap(const std::string& meter, const Settings& settings, DeclaredOverlap& declared);

/// The same for all sections of the configuration. An empty `path` is the usual one.
void add_configured_overlap(const std::string& path, DeclaredOverlap& declared);

}  // namespace powermeter::cli
