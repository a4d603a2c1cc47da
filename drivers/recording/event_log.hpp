#pragma once

#include <map>
#include <string>

#include "drivers/core/setup.hpp"
#include "drivers/recording/disk_sync.hpp"
#include "drivers/recording/log_paths.hpp"

namespace powermeter {

/// Events as JSON Lines. Nothing is written until `flush`, which never waits for a pipe.
class EventLog {
 public:
  /// Throws `InputError` if the file cannot be written, or holds something other than events.
  static void check(const std::string& path, IfExists if_exists);

  /// Adds to the events that are there, unless told to replace them. `sync` may be null.
  EventLog(std::string path, IfExists if_exists, DiskSync* sync);

  void add_start(Time time, const Setup& setup, const std::string& port);
  /// Notices are not logged.
  void add(const Event& event);
  /// `rows` went into the log. `warnings` counts the lines that each kind was given for.
  void add_summary(Time time, const Totals& totals, std::uint64_t rows, const std::map<std::string, int>& warnings,
                   const std::string& error);

  /// Throws `Error`.
  void flush();

 private:
  void begin(std::string_view type, Time time);
  void add_seconds(std::string_view key, std::chrono::microseconds value);

  std::string path_;
  UniqueFd file_;
  DiskSync::Ticket ticket_;
  std::string unwritten_;
};

}  // namespace powermeter
