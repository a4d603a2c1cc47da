#pragma once

#include <cstdint>
#include <string>

#include <powermeter/samples.hpp>

namespace powermeter {

/// Notices that a file which is being written was removed, replaced or truncated, as by logrotate or `make clean`.
class FileWatch {
 public:
  FileWatch() = default;
  /// It watches nothing unless that is a regular file with a name. The descriptor must stay open.
  explicit FileWatch(int fd);

  [[nodiscard]] const std::string& path() const { return path_; }

  /// Such as "/data/run.csv was removed", or empty if that name still leads to all that was written.
  [[nodiscard]] std::string find_loss(std::uint64_t written_bytes) const;

  /// Makes way for a new file of that name, and destroys nothing. Returns a note on what it moved aside, to follow
  /// the loss in a message. Throws `Error`.
  [[nodiscard]] std::string free_name() const;

 private:
  int fd_ = -1;
  std::string path_;
};

/// The gap for what such a file held.
Event removed_from_log(Time time, std::string message);

/// Locks a log, since two writers would interleave their rows. Throws `Error`, naming the other.
void claim_log(int fd, const std::string& path);

}  // namespace powermeter
