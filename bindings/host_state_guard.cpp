#include "bindings/host_state_guard.hpp"

#include <pthread.h>

namespace powermeter {

HostStateGuard::HostStateGuard(bool holds_all_signals) {
  std::feholdexcept(&arithmetic_);
  ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation_);
  sigset_t signals{};
  holds_all_signals ? ::sigfillset(&signals) : ::sigemptyset(&signals);
  for (const int number : {SIGPIPE, SIGXFSZ}) ::sigaddset(&signals, number);
  ::pthread_sigmask(SIG_BLOCK, &signals, &blocked_);
}

HostStateGuard::~HostStateGuard() {
  sigset_t ours{};
  ::sigemptyset(&ours);
  for (const int number : {SIGPIPE, SIGXFSZ}) {
    if (::sigismember(&blocked_, number) == 0) ::sigaddset(&ours, number);
  }
  for (const timespec no_time{}; ::sigtimedwait(&ours, nullptr, &no_time) > 0;) {
  }
  ::pthread_sigmask(SIG_SETMASK, &blocked_, nullptr);
  ::pthread_setcancelstate(cancellation_, nullptr);
  std::fesetenv(&arithmetic_);
}

}  // namespace powermeter
