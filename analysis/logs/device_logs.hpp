#pragma once

#include "analysis/logs/log_files.hpp"
#include "analysis/logs/tables/log_reader.hpp"

namespace powermeter {

/// Reads a table whose rows name their device, and gives a log for each. Each keeps its own times, and so its own
/// period. `name` is the table's. Throws `Error`.
std::vector<FetchedLog> split_by_device(LogReader& reader, const std::string& name,
                                        const std::function<void(Warning)>& warn);

}  // namespace powermeter
