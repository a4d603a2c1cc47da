#pragma once

#include "analysis/logs/export_log.hpp"
#include "cli/command.hpp"

namespace powermeter::cli {

/// Where a command writes a log that it makes of others.
struct LogOutput {
  std::string path = "-";
  bool force = false;

  std::vector<Command::Option> options();

  /// Also prints the warnings. A file appears only once it is whole, since part of one would pass for a shorter log.
  /// Nothing if the reader of a pipe has left. Throws `Error`.
  std::optional<WrittenLog> write(ReportRequest& request, const std::function<WrittenLog(const TextSink&)>& make) const;
};

}  // namespace powermeter::cli
