// Preloaded into the program to stand in for what this machine lacks. SHIM_DIR names a directory, where:
//   calls   receives a line for each change of DTR or BREAK and each sync
//   serial  if it exists, makes pseudo-terminals pass for serial ports with libserialport
//   no-cts  if it exists, holds CTS low, so that BREAK waits for ever under flow control, as the kernel's does
//   errors  if it exists, holds the number of framing errors that the port has counted
//   hang    while it exists, holds up every write to a file under store/
//   step    if it exists, moves the wall clock an hour on
//   skew    if it exists, holds the whole seconds by which the wall clock is ahead

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/serial.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <cstdarg>
#include <cstdlib>
#include <ctime>
#include <string>
#include <string_view>

namespace {

std::string path_of(const char* name) {
  return std::string(::secure_getenv("SHIM_DIR")) + "/" + name;
}

bool is_on(const char* name) {
  return ::access(path_of(name).c_str(), F_OK) == 0;
}

long number_in(const char* name) {
  std::array<char, 24> text{};
  const int fd = ::open(path_of(name).c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return 0;
  const bool is_read = ::read(fd, text.data(), text.size() - 1) > 0;
  ::close(fd);
  return is_read ? std::strtol(text.data(), nullptr, 10) : 0;
}

int note(std::string_view line) {
  const int fd = ::open(path_of("calls").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  const bool is_written = ::write(fd, line.data(), line.size()) > 0;
  ::close(fd);
  return is_written ? 0 : -1;
}

bool is_faked(std::string_view path) {
  return path.starts_with("/sys/class/tty/pts/") && is_on("serial");
}

int fake_lstat(const char* path, struct stat* status) {
  if (!is_faked(path)) return ::fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
  *status = {};
  status->st_mode = S_IFLNK;
  return 0;
}

}  // namespace

// These names and signatures are the C library's.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-identifier-naming,clang-diagnostic-reserved-identifier)
extern "C" {

int lstat(const char* path, struct stat* status) noexcept {
  return fake_lstat(path, status);
}

int __lxstat(int /*version*/, const char* path, struct stat* status) {
  return fake_lstat(path, status);
}

ssize_t readlink(const char* path, char* buffer, size_t size) noexcept {
  if (!is_faked(path)) return ::readlinkat(AT_FDCWD, path, buffer, size);
  return static_cast<ssize_t>(std::string_view("../../devices/platform/tty").copy(buffer, size));
}

int ioctl(int fd, unsigned long request, ...) noexcept {
  std::va_list rest;
  va_start(rest, request);
  int* const argument = va_arg(rest, int*);
  va_end(rest);
  switch (request) {
    case TIOCMGET:
      *argument = TIOCM_DTR | TIOCM_RTS | (is_on("no-cts") ? 0 : TIOCM_CTS);
      return 0;
    case TIOCGICOUNT:
      *reinterpret_cast<serial_icounter_struct*>(argument) = {};
      reinterpret_cast<serial_icounter_struct*>(argument)->frame = static_cast<int>(number_in("errors"));
      return 0;
    case TIOCMBIS:
      return (*argument & TIOCM_DTR) != 0 ? note("DTR up\n") : 0;
    case TIOCMBIC:
      return (*argument & TIOCM_DTR) != 0 ? note("DTR down\n") : 0;
    case TIOCSBRK:
      if (termios mode{}; is_on("no-cts") && ::tcgetattr(fd, &mode) == 0 && (mode.c_cflag & CRTSCTS) != 0) ::pause();
      return note("BREAK on\n");
    case TIOCCBRK:
      return note("BREAK off\n");
    default:
      return static_cast<int>(::syscall(SYS_ioctl, fd, request, argument));
  }
}

ssize_t write(int fd, const void* bytes, size_t size) {
  if (is_on("hang")) {
    std::array<char, 4096> target{};
    const bool is_named =
        ::readlinkat(AT_FDCWD, ("/proc/self/fd/" + std::to_string(fd)).c_str(), target.data(), target.size() - 1) > 0;
    while (is_named && std::string_view(target.data()).starts_with(path_of("store/")) && is_on("hang")) ::usleep(20000);
  }
  static const auto next = reinterpret_cast<decltype(&write)>(::dlsym(RTLD_NEXT, "write"));
  return next(fd, bytes, size);
}

int fdatasync(int fd) {
  note("sync\n");
  return static_cast<int>(::syscall(SYS_fdatasync, fd));
}

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  // The next one may be the virtual clock.
  static const auto next = reinterpret_cast<decltype(&clock_gettime)>(::dlsym(RTLD_NEXT, "clock_gettime"));
  const int result = next(clock, now);
  if (clock == CLOCK_REALTIME && is_on("step")) now->tv_sec += 3600;
  if (clock == CLOCK_REALTIME) now->tv_sec += number_in("skew");
  return result;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-identifier-naming,clang-diagnostic-reserved-identifier)
