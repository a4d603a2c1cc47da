#include "cli/kept_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/results/result_reader.hpp"
#include "cli/console.hpp"

namespace powermeter::cli {
namespace {

std::string free_name_beside(const std::string& path) {
  for (int number = 1;; ++number) {
    std::string name = fmt::format("{}.{}", path, number);
    if (::faccessat(AT_FDCWD, name.c_str(), F_OK, AT_SYMLINK_NOFOLLOW) != 0) return name;
  }
}

}  // namespace

/// For a moment, so that no other writer sees a file between its making and its locking.
UniqueFd KeptFile::lock_folder() const {
  UniqueFd folder(::open((std::filesystem::path(path_).parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC));
  // A script may hold this lock for its own ends, and some file systems have none.
  for (int attempt = 0; attempt < 500 && ::flock(folder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
       ++attempt)
    ::usleep(10000);
  return folder;
}

/// False if another process has the file.
bool KeptFile::lock() {
  UniqueFd file(::open(path_.c_str(), O_RDWR | O_CLOEXEC));
  if (file && ::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  lock_ = std::move(file);
  return true;
}

bool KeptFile::take_over() {
  const UniqueFd folder = lock_folder();
  if (!lock()) throw InputError(path_ + " is being written by another `run`; wait for that");
  has_written_ = lock_ && file_size(lock_.get()) > 0;
  if (!has_written_) lock_.reset();
  return has_written_;
}

void KeptFile::write(std::string_view text) {
  if (!is_plain_file_path(path_)) return write_result(path_, text);
  const UniqueFd folder = lock_folder();
  std::string earlier;
  if (!is_ours() && !lock()) {
    const std::string taken = std::exchange(path_, free_name_beside(path_));
    say(fmt::format("another `run` is writing {}, so these results go to {}", taken, path_));
  } else if (!has_written_ && lock_ && file_size(lock_.get()) > 0) {
    earlier = free_name_beside(path_);
  }
  try {
    // A second name takes no room, which a full disk would lack.
    std::error_code error;
    const std::filesystem::path real = std::filesystem::canonical(path_, error);
    if (!earlier.empty() && ::link(real.c_str(), earlier.c_str()) != 0)
      replace_file(earlier, read_file(path_, file_size(lock_.get())), false);
    replace_file(path_, text, false);
  } catch (const Error&) {
    if (!earlier.empty()) ::unlink(earlier.c_str());
    if (!has_written_) lock_.reset();
    throw;
  }
  has_written_ = true;
  static_cast<void>(lock());
  if (earlier.empty()) return;
  static_cast<void>(std::rename(journal_path_of(path_).c_str(), journal_path_of(earlier).c_str()));
  say(fmt::format("the earlier {} is kept as {}", path_, earlier));
}

}  // namespace powermeter::cli
