#include "drivers/base/wait.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

namespace powermeter {

bool wait_for_any(std::span<pollfd> descriptors, Nanos timeout) {
  const Nanos began = boot_time();
  for (Nanos left = timeout;; left = timeout - (boot_time() - began)) {
    const auto nanos = std::max(left, Nanos(0)).count();
    const timespec limit{nanos / std::nano::den, nanos % std::nano::den};
    const int ready = ::ppoll(descriptors.data(), descriptors.size(), timeout == forever ? nullptr : &limit, nullptr);
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) throw_errno("poll");
  }
}

Flag::Flag() : event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!event_) throw_errno("eventfd");
}

void Flag::raise() {
  if (!raised_.exchange(true)) ::eventfd_write(event_.get(), 1);
}

void Flag::lower() {
  eventfd_t ignored = 0;
  ::eventfd_read(event_.get(), &ignored);
  raised_ = false;
}

Flag::Woken Flag::wait(int fd, short events, Nanos timeout) const {
  std::array<pollfd, 2> descriptors{{{event_.get(), POLLIN, 0}, {fd, events, 0}}};
  if (!wait_for_any(descriptors, timeout)) return Woken::by_timeout;
  return descriptors[0].revents != 0 ? Woken::by_flag : Woken::by_descriptor;
}

Nanos Backoff::next_pause() {
  const Nanos pause = std::min(next_, longest_);
  next_ = 2 * pause;
  return pause;
}

void Backoff::wait(const Flag& stop) {
  if (!stop.sleep(next_pause())) throw Interrupted{};
}

bool is_signal_ignored(int signal_number) {
  struct sigaction action {};
  ::sigaction(signal_number, nullptr, &action);
  return action.sa_handler == SIG_IGN;
}

}  // namespace powermeter
