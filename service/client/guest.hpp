#pragma once

// For code that runs inside a user's program, which it must never end.

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <exception>
#include <string>

#include "drivers/transport/file.hpp"

namespace powermeter::service {

/// Empty if it is not set.
inline std::string variable(const char* name) {
  const char* const value = ::secure_getenv(name);
  return value != nullptr ? value : "";
}

/// In one write, so that the lines of several ranks do not mix.
inline void tell_user(const std::string& message) {
  static_cast<void>(write_all(STDERR_FILENO, "powermeter: " + message + '\n'));
}

/// Returns whether `action` succeeded. If not, the user is told why. It leaves `errno` as it was.
template <typename Action>
bool guarded(Action action) noexcept {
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

}  // namespace powermeter::service
