#pragma once

#include <poll.h>

#include <atomic>
#include <span>

#include "drivers/base/file.hpp"
#include "drivers/base/host_clock.hpp"

namespace powermeter {

inline constexpr Nanos forever = Nanos::max();

/// poll(2) with a fine timeout, unaffected by signals. Returns false on timeout. Negative descriptors are skipped.
bool wait_for_any(std::span<pollfd> descriptors, Nanos timeout);

/// A flag that one thread raises and another can wait for, together with a descriptor.
class Flag {
 public:
  enum class Woken { by_descriptor, by_flag, by_timeout };

  Flag();

  void raise();
  void lower();
  [[nodiscard]] bool raised() const { return raised_; }
  [[nodiscard]] int fd() const { return event_.get(); }

  /// Waits until `fd` has one of the poll(2) `events`, or has failed.
  [[nodiscard]] Woken wait(int fd, short events, Nanos timeout) const;

  /// Returns false if the flag cut the sleep short.
  [[nodiscard]] bool sleep(Nanos duration) const { return wait(-1, 0, duration) == Woken::by_timeout; }

 private:
  UniqueFd event_;
  std::atomic<bool> raised_ = false;
};

/// Unwinds a slow start-up when the user asks to stop. It is no failure, so it is no `Error`.
struct Interrupted {};

/// The pauses between attempts at something that fails. Each is twice the last, up to `longest`.
class Backoff {
 public:
  Backoff(Nanos first, Nanos longest) : first_(first), longest_(longest), next_(first) {}

  Nanos next_pause();
  /// Sleeps for the next pause. Throws `Interrupted` if `stop` is raised.
  void wait(const Flag& stop);
  void reset() { next_ = first_; }

 private:
  Nanos first_;
  Nanos longest_;
  Nanos next_;
};

bool is_signal_ignored(int signal_number);

}  // namespace powermeter
