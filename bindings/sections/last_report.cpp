#include "bindings/sections/last_report.hpp"

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "bindings/host_state_guard.hpp"

namespace powermeter::sections {
namespace {

sem_t report_is_due;
std::atomic<int> ending_signal = 0;
pid_t reporting_process = 0;

void end_by(int number) {
  struct sigaction usual {};
  ::sigaction(number, &usual, nullptr);
  sigset_t signals{};
  ::sigaddset(&signals, number);
  ::pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  static_cast<void>(::raise(number));
}

void on_termination(int number) {
  // A forked child has no thread to report. A program's own handler may pass the signal on to us, and then decides.
  struct sigaction present {};
  if (::sigaction(number, nullptr, &present) != 0 || present.sa_handler != on_termination) return;
  if (::getpid() == reporting_process) {
    ending_signal = number;
    ::sem_post(&report_is_due);
    // The program must not go on as if nothing had come. It may hold a lock that the report needs, so the wait has an
    // end.
    for (timespec left{20, 0}; ::nanosleep(&left, &left) != 0;) {
    }
  }
  end_by(number);
}

}  // namespace

void report_before_termination(void (*report)()) {
  ::sem_init(&report_is_due, 0, 0);
  reporting_process = ::getpid();
  {
    // The thread takes none of the program's signals.
    const HostStateGuard guard(true);
    std::thread([report] {
      while (::sem_wait(&report_is_due) != 0) {
      }
      report();
      end_by(ending_signal);
    }).detach();
  }
  for (const int number : {SIGTERM, SIGXCPU}) {
    struct sigaction action {};
    if (::sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_handler = on_termination;
    ::sigaction(number, &action, nullptr);
  }
}

}  // namespace powermeter::sections
