#include "cli/stop_signals.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>

namespace powermeter::cli {

void exit_on_stop_signals() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { ::_exit(0); };
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
}

StopSignals::StopSignals(std::function<void()> on_signal, std::function<void()> on_hangup) {
  sigset_t signals{};
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGINT);
  ::sigaddset(&signals, SIGTERM);
  if (on_hangup || !is_signal_ignored(SIGHUP)) ::sigaddset(&signals, SIGHUP);
  ::pthread_sigmask(SIG_BLOCK, &signals, &blocked_before_);
  // From here on, a signal that we miss must not pass for success.
  const struct sigaction usual {};
  ::sigaction(SIGINT, &usual, nullptr);
  ::sigaction(SIGTERM, &usual, nullptr);
  signals_ = UniqueFd(::signalfd(-1, &signals, SFD_CLOEXEC));
  if (!signals_) throw_errno("signalfd");

  thread_ = std::thread([this, on_signal = std::move(on_signal), on_hangup = std::move(on_hangup)] {
    while (!was_signalled_ && closing_.wait(signals_.get(), POLLIN, forever) == Flag::Woken::by_descriptor) {
      signalfd_siginfo signal{};
      was_signalled_ = !on_hangup || ::read(signals_.get(), &signal, sizeof signal) < 0 || signal.ssi_signo != SIGHUP;
      was_signalled_ ? on_signal() : on_hangup();
    }
  });
}

StopSignals::~StopSignals() {
  closing_.raise();
  thread_.join();
  if (!was_signalled_) ::pthread_sigmask(SIG_SETMASK, &blocked_before_, nullptr);
}

}  // namespace powermeter::cli
