#include "drivers/base/file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include <fmt/core.h>
#include <powermeter/error.hpp>

namespace powermeter {

void UniqueFd::reset() {
  if (fd_ >= 0) ::close(std::exchange(fd_, -1));
}

std::string describe_errno(std::string_view what) {
  const int error = errno;
  return fmt::format("{}: {}", what, std::generic_category().message(error));
}

void throw_errno(std::string_view what) {
  throw Error(describe_errno(what));
}

UniqueFd open_input(const std::string& path) {
  UniqueFd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!fd) throw InputError(describe_errno("cannot read " + path));
  struct stat status {};
  if (::fstat(fd.get(), &status) == 0 && S_ISDIR(status.st_mode)) {
    throw InputError(fmt::format("cannot read {}: it is a directory", path));
  }
  return fd;
}

UniqueFd open_output(const std::string& path, int flags) {
  UniqueFd fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | flags, 0666));
  if (!fd) throw_errno("cannot write " + path);
  return fd;
}

std::size_t read_some(int fd, std::span<std::uint8_t> into, std::string_view name) {
  for (;;) {
    const ssize_t size = ::read(fd, into.data(), into.size());
    if (size >= 0) return static_cast<std::size_t>(size);
    if (errno != EINTR) throw_errno(fmt::format("cannot read {}", name));
  }
}

std::string read_file(const std::string& path, std::size_t limit_bytes) {
  const UniqueFd fd = open_input(path);
  std::string content;
  std::array<std::uint8_t, 16384> piece{};
  while (const std::size_t size = read_some(fd.get(), piece, path)) {
    content += as_text(Bytes(piece).first(size));
    if (content.size() > limit_bytes) {
      throw InputError(
          fmt::format("{} is larger than the limit of {} MiB; is it the right file?", path, limit_bytes >> 20U));
    }
  }
  return content;
}

bool write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t size = ::write(fd, data.data(), data.size());
    if (size >= 0) {
      data.remove_prefix(static_cast<std::size_t>(size));
    } else if (errno == EAGAIN) {
      // Another process may have made a shared pipe or terminal non-blocking.
      pollfd writable{fd, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool sync_data(int fd) {
  return ::fdatasync(fd) == 0 || errno == EINVAL || errno == EROFS;
}

bool is_regular_file(int fd) {
  struct stat status {};
  return ::fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

std::uint64_t file_size(int fd) {
  struct stat status {};
  return ::fstat(fd, &status) == 0 ? static_cast<std::uint64_t>(status.st_size) : 0;
}

std::string read_at(int fd, std::uint64_t offset, std::size_t size, std::string_view name) {
  std::string content(size, '\0');
  const ssize_t got = ::pread(fd, content.data(), size, static_cast<off_t>(offset));
  if (got < 0) throw_errno(fmt::format("cannot read {}", name));
  content.resize(static_cast<std::size_t>(got));
  return content;
}

bool is_plain_file_path(const std::string& path) {
  struct stat status {};
  const bool is_stream =
      path == "-" || path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/");
  return !path.empty() && !is_stream && (::stat(path.c_str(), &status) != 0 || S_ISREG(status.st_mode));
}

void write_whole(const std::string& path, std::string_view content) {
  const bool can_add_files = ::access((std::filesystem::path(path).parent_path() / ".").c_str(), W_OK) == 0;
  if (is_plain_file_path(path) && can_add_files) return replace_file(path, content, false);
  // Opening these anew would empty a file that they are redirected to.
  const int stream = path == "-" || path == "/dev/stdout" ? STDOUT_FILENO : path == "/dev/stderr" ? STDERR_FILENO : -1;
  const UniqueFd file = stream >= 0 ? UniqueFd() : open_output(path, O_TRUNC);
  if (!write_all(file ? file.get() : stream, content))
    throw_errno("cannot write " + (path == "-" ? "standard output" : path));
}

void replace_file(const std::string& path, std::string_view content, bool keep_previous) {
  std::error_code error;
  const std::filesystem::path target = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
  std::filesystem::create_directories(target.parent_path(), error);
  struct stat old {};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) throw Error(fmt::format("cannot replace {}: it is not a regular file", path));

  const auto put = [&](const std::string& destination, std::string_view text) {
    const std::string temporary = fmt::format("{}.new{}", destination, ::getpid());
    ::unlink(temporary.c_str());  // A process with this number may have been killed here.
    const UniqueFd file(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (exists && file) {
      [[maybe_unused]] const int only_root_may = ::fchown(file.get(), old.st_uid, old.st_gid);
      ::fchmod(file.get(), old.st_mode & 0777U);
    }
    if (file && write_all(file.get(), text) && sync_data(file.get()) &&
        ::rename(temporary.c_str(), destination.c_str()) == 0)
      return;
    const std::string failure = describe_errno("cannot write " + path);
    if (file) ::unlink(temporary.c_str());
    throw Error(failure);
  };
  if (exists && keep_previous)
    put(target.string() + ".previous", read_file(path, static_cast<std::size_t>(old.st_size)));
  put(target, content);
}

}  // namespace powermeter
