#pragma once

// For code that runs inside a user's program, which it must never end.

#include <unistd.h>

#include <cerrno>
#include <cfenv>
#include <csignal>
#include <exception>
#include <string>

#include "drivers/base/file.hpp"

namespace powermeter {

/// While it lives, nothing that we do can end the thread or the program: not a NaN under trapped arithmetic, a write
/// past a size limit or to a closed pipe, nor a cancellation. It costs some system calls.
class HostStateGuard {
 public:
  /// For a short while that holds a lock, other signals wait too, since a handler may call exit, and so the report.
  explicit HostStateGuard(bool holds_all_signals = false);
  HostStateGuard(const HostStateGuard&) = delete;
  HostStateGuard& operator=(const HostStateGuard&) = delete;
  ~HostStateGuard();

 private:
  std::fenv_t arithmetic_{};
  int cancellation_ = 0;
  sigset_t blocked_{};
};

/// In one write, so that the lines of several ranks do not mix.
inline void tell_user(const std::string& message) {
  const HostStateGuard guard;
  static_cast<void>(write_all(STDERR_FILENO, "powermeter: " + message + '\n'));
}

/// Returns whether `action` succeeded. If not, the user is told why. It leaves `errno` as it was.
template <typename Action>
bool reporting_errors(Action action) noexcept {
  const int users_errno = errno;
  bool is_done = false;
  try {
    try {
      action();
      is_done = true;
    } catch (const std::exception& error) {
      tell_user(error.what());
    }
  } catch (const std::bad_alloc&) {
    static_cast<void>(write_all(STDERR_FILENO, "powermeter: out of memory\n"));
  }
  errno = users_errno;
  return is_done;
}

/// The same, for all but the quickest calls.
template <typename Action>
bool with_host_state_guarded(Action action) noexcept {
  return reporting_errors([&] {
    const HostStateGuard guard;
    action();
  });
}

}  // namespace powermeter
