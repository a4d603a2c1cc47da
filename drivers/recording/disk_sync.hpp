#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "drivers/base/file.hpp"

namespace powermeter {

/// Syncs files every few seconds, on a thread of its own: on a busy disk one sync can take longer than rows may wait.
class DiskSync {
 public:
  /// The file is synced for as long as this is kept, and once more after.
  using Ticket = std::shared_ptr<void>;

  DiskSync();
  ~DiskSync();

  /// The first sync covers the directory too, without which a new file may not survive a power cut.
  Ticket watch(int fd, const std::string& path);

  /// Throws `Error` if a sync has failed.
  void check();

  /// Syncs a last time, then checks.
  void close();

 private:
  struct File {
    UniqueFd fd;
    UniqueFd directory;
    std::string path;
    std::weak_ptr<void> ticket;
    std::uint64_t synced_size = 0;
  };

  void run();
  void join();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<File> added_;
  std::string failure_;
  bool is_closed_ = false;
  std::thread thread_;
};

}  // namespace powermeter
