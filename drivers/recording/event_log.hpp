#pragma once

#include <string>

#include "drivers/recording/disk_sync.hpp"
#include "drivers/recording/event_format.hpp"
#include "drivers/recording/file_watch.hpp"
#include "drivers/recording/log_paths.hpp"

namespace powermeter {

/// Events as JSON Lines. Nothing is written until `flush`, which never waits for a pipe.
class EventLog {
 public:
  /// Throws `InputError` if the file cannot be written, or holds something other than events.
  static void check(const std::string& path, IfExists if_exists);

  /// Adds to the events that are there, unless told to replace them. `sync` may be null.
  EventLog(std::string path, IfExists if_exists, DiskSync* sync);

  /// Whole lines.
  void add(std::string_view lines);

  /// Throws `Error`.
  void flush();

  /// If the file was removed, replaced or truncated, begins it again with its first line, and returns the gap to add.
  /// Throws `Error`.
  std::optional<Event> start_again_if_lost(Time now);

 private:
  void open(const std::string& path, int flags);

  std::string path_;
  DiskSync* sync_;
  UniqueFd file_;
  FileWatch watch_;
  std::uint64_t size_ = 0;
  std::string first_line_;
  DiskSync::Ticket ticket_;
  std::string unwritten_;
};

}  // namespace powermeter
