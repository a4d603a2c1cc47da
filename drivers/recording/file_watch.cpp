#include "drivers/recording/file_watch.hpp"

#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/file.hpp"
#include "drivers/transport/port_holder.hpp"

namespace powermeter {

namespace fs = std::filesystem;

FileWatch::FileWatch(int fd) : fd_(fd) {
  std::error_code error;
  if (is_regular_file(fd)) path_ = fs::canonical(fmt::format("/proc/self/fd/{}", fd), error);
}

std::string FileWatch::find_loss(std::uint64_t written_bytes) const {
  struct stat ours {};
  struct stat named {};
  if (path_.empty() || ::fstat(fd_, &ours) != 0) return {};
  const bool is_there = ::stat(path_.c_str(), &named) == 0;
  if (!is_there && errno != ENOENT && errno != ENOTDIR) return {};
  if (is_there && named.st_ino == ours.st_ino && named.st_dev == ours.st_dev)
    return static_cast<std::uint64_t>(ours.st_size) < written_bytes ? path_ + " was truncated" : "";
  return path_ + (ours.st_nlink > 0 ? " was moved" : is_there ? " was replaced" : " was removed");
}

std::string FileWatch::free_name() const {
  ::flock(fd_, LOCK_UN);
  std::error_code error;
  fs::create_directories(fs::path(path_).parent_path(), error);
  if (!fs::is_regular_file(path_, error) || fs::is_empty(path_, error)) return {};
  claim_log(open_input(path_).get(), path_);
  std::string aside;
  for (int number = 1; aside.empty() || fs::exists(fs::symlink_status(aside, error)); ++number)
    aside = fmt::format("{}.found{}", path_, number);
  if (::rename(path_.c_str(), aside.c_str()) != 0) throw_errno(fmt::format("cannot move {} aside", path_));
  return fmt::format(". What was found under that name is now in {}", aside);
}

Event removed_from_log(Time time, std::string message) {
  return {.type = Event::Type::gap, .time = time, .cause = Event::Cause::log_removed, .message = std::move(message)};
}

void claim_log(int fd, const std::string& path) {
  if (!is_regular_file(fd) || ::flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
  const std::optional<Process> holder = find_holder(path);
  throw Error(fmt::format("{} is being written by {}", path, holder ? holder->describe() : "another process"),
              "log_busy");
}

}  // namespace powermeter
