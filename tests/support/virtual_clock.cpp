// Linked into the tests and preloaded into their children, where it replaces the C library's clocks and timed waits.

#include "tests/support/virtual_clock.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <limits>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace powermeter::test {
namespace {

// Times are in nanoseconds.
constexpr long microsecond = 1000;
constexpr long millisecond = 1000 * microsecond;
constexpr long second = 1000 * millisecond;
constexpr long never = std::numeric_limits<long>::max();

/// It is ignored by default, so one that comes late does no harm.
constexpr int wake_signal = SIGURG;
constexpr const char* clock_variable = "VIRTUAL_CLOCK_FILE";

struct Sleeper {
  std::atomic<int> thread;  ///< 0 if this entry is free.
  std::atomic<int> process;
  std::atomic<long> deadline;  ///< 0 if it needs no waking.
};

struct SharedClock {
  std::atomic<long> now;
  std::atomic<bool> has_ended;  ///< A process that outlives its test goes on in real time.
  long unix_offset;
  std::array<Sleeper, 512> sleepers;
};

SharedClock* shared = nullptr;
int ticker = 0;

bool is_real() {
  return shared == nullptr || shared->has_ended;
}

long to_nanos(const timespec& time) {
  return std::min(time.tv_sec, never / second / 2) * second + time.tv_nsec;
}

timespec to_timespec(long nanos) {
  return {nanos / second, nanos % second};
}

long real_time(clockid_t clock) {
  timespec now{};
  ::syscall(SYS_clock_gettime, clock, &now);
  return to_nanos(now);
}

int real_poll(std::span<pollfd> descriptors, long timeout, const sigset_t* mask = nullptr) {
  timespec limit = to_timespec(timeout);
  return static_cast<int>(::syscall(SYS_ppoll, descriptors.data(), descriptors.size(),
                                    timeout == never ? nullptr : &limit, mask, _NSIG / 8));
}

long time_on(clockid_t clock) {
  const bool is_wall = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
  if (is_real() || clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID)
    return real_time(clock);
  // No two readings are the same, so events keep their order.
  return (shared->now += microsecond) + (is_wall ? shared->unix_offset : 0);
}

Sleeper& claim_sleeper() {
  const int thread = ::gettid();
  for (Sleeper& sleeper : shared->sleepers) {
    if (int none = 0; sleeper.thread.compare_exchange_strong(none, thread)) return sleeper;
  }
  std::abort();
}

bool is_device(const pollfd& descriptor) {
  struct stat status {};
  return descriptor.fd >= 0 && ::fstat(descriptor.fd, &status) == 0 && S_ISCHR(status.st_mode);
}

int virtual_poll(std::span<pollfd> descriptors, long timeout, const sigset_t* mask) {
  if (is_real() || timeout == 0) return real_poll(descriptors, timeout, mask);
  const long deadline = timeout == never ? never : shared->now + timeout;
  // A kernel thread carries a pseudo-terminal's bytes, unseen by the ticker. Polling again waits for that thread.
  const bool has_terminal = std::any_of(descriptors.begin(), descriptors.end(), is_device);

  // The signal is let through only during the wait, so that it cannot be missed.
  sigset_t wake{};
  sigset_t before{};
  ::sigaddset(&wake, wake_signal);
  ::pthread_sigmask(SIG_BLOCK, &wake, &before);
  sigset_t during = mask != nullptr ? *mask : before;
  ::sigdelset(&during, wake_signal);

  Sleeper& sleeper = claim_sleeper();
  sleeper.process = ::getpid();
  int ready = 0;
  while (ready == 0 && shared->now < deadline) {
    const long until = has_terminal ? std::min(deadline, shared->now + 4 * millisecond) : deadline;
    sleeper.deadline = until;
    ready = real_poll(descriptors, never, &during);
    if (ready < 0 && errno == EINTR && shared->now >= until) ready = 0;
  }
  sleeper.deadline = 0;
  sleeper.thread = 0;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return ready;
}

/// The threads of a process and of its descendants, apart from the caller.
class ProcessTree {
 public:
  explicit ProcessTree(int root) : root_(root) {}

  bool is_idle() {
    if (!all_known_wait()) return false;
    const long newest = newest_thread();
    if (newest == newest_) return true;
    list_threads();
    if (!all_known_wait()) return false;
    newest_ = newest;
    return true;
  }

 private:
  /// One that was seen waiting may have been woken by one that was looked at later, hence both directions.
  [[nodiscard]] bool all_known_wait() const {
    return std::none_of(states_.begin(), states_.end(), is_working) &&
           std::none_of(states_.rbegin(), states_.rend(), is_working);
  }

  static bool is_working(int fd) {
    std::array<char, 64> text{};
    if (::pread(fd, text.data(), text.size(), 0) <= 0) return false;
    const char state = text[std::string_view(text.data(), text.size()).rfind(')') + 2];
    return state == 'R' || state == 'D';
  }

  /// Of the whole machine. While it stays the same, the tree has not grown.
  [[nodiscard]] long newest_thread() const {
    std::array<char, 128> text{};
    if (::pread(load_, text.data(), text.size() - 1, 0) <= 0) std::abort();
    return std::strtol(&text[std::string_view(text.data()).rfind(' ')], nullptr, 10);
  }

  void list_threads() {
    for (const int fd : states_) ::close(fd);
    states_.clear();
    for (std::vector<int> processes{root_}; !processes.empty();) {
      std::error_code gone;
      std::filesystem::directory_iterator thread("/proc/" + std::to_string(processes.back()) + "/task", gone);
      processes.pop_back();
      for (; thread != end(thread); thread.increment(gone)) {
        states_.push_back(::open((thread->path() / "stat").c_str(), O_RDONLY));
        std::ifstream children(thread->path() / "children");
        for (int child = 0; children >> child;) {
          if (child != ::getpid()) processes.push_back(child);
        }
      }
    }
  }

  int root_;
  int load_ = ::open("/proc/loadavg", O_RDONLY);
  long newest_ = 0;
  std::vector<int> states_;
};

/// Returns the next deadline.
long wake_those_due() {
  long next = never;
  for (Sleeper& sleeper : shared->sleepers) {
    long deadline = sleeper.deadline;
    if (deadline > shared->now) {
      next = std::min(next, deadline);
    } else if (deadline != 0 && sleeper.deadline.compare_exchange_strong(deadline, 0)) {
      ::tgkill(sleeper.process, sleeper.thread, wake_signal);
      next = 0;
    }
  }
  return next;
}

[[noreturn]] void tick_for(int root) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::prctl(PR_SET_TIMERSLACK, 1);
  ProcessTree tree(root);
  for (long pause = 0;; real_poll({}, pause)) {
    const bool is_idle = tree.is_idle();
    // The steps are short, so that a wait for the kernel's own timers does not use up a test's time limit at once.
    if (is_idle) shared->now += std::clamp(wake_those_due() - shared->now, 0L, 5 * millisecond);
    // A thread that never waits must not stop the clock for good.
    if (!is_idle) shared->now += pause / 50;
    pause = wake_those_due() == 0 || is_idle ? 30 * microsecond : std::min(pause + 30 * microsecond, millisecond);
  }
}

void map_clock(int fd) {
  void* const memory = ::mmap(nullptr, sizeof(SharedClock), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  if (memory == MAP_FAILED) return;
  ::close(fd);
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) {};
  action.sa_flags = SA_RESTART;
  ::sigaction(wake_signal, &action, nullptr);
  shared = static_cast<SharedClock*>(memory);
}

[[gnu::constructor]] void join_parents_clock() {
  if (const char* path = ::secure_getenv(clock_variable)) map_clock(::open(path, O_RDWR));
}

}  // namespace

// NOLINTBEGIN(concurrency-mt-unsafe)
void start_virtual_clock() {
  if (!std::filesystem::exists("/proc/thread-self/children")) return;
  std::string path = std::filesystem::temp_directory_path() / "powermeter-clock-XXXXXX";
  const int fd = ::mkstemp(path.data());
  Dl_info library{};
  if (::ftruncate(fd, sizeof(SharedClock)) != 0 || ::dladdr(&ticker, &library) == 0) std::abort();
  map_clock(fd);
  shared->now = real_time(CLOCK_BOOTTIME);
  shared->unix_offset = real_time(CLOCK_REALTIME) - shared->now;
  ::setenv(clock_variable, path.c_str(), 1);
  ::setenv("LD_PRELOAD", library.dli_fname, 1);
  const int root = ::getpid();
  ticker = ::fork();
  if (ticker < 0) std::abort();
  if (ticker == 0) tick_for(root);
}

void stop_virtual_clock() {
  if (shared == nullptr) return;
  ::kill(ticker, SIGKILL);
  ::waitpid(ticker, nullptr, 0);
  shared->has_ended = true;
  shared->now += 86400 * second;
  wake_those_due();
  ::munmap(std::exchange(shared, nullptr), sizeof(SharedClock));
  if (const char* path = ::secure_getenv(clock_variable)) ::unlink(path);
  ::unsetenv(clock_variable);
  ::unsetenv("LD_PRELOAD");
}
// NOLINTEND(concurrency-mt-unsafe)

// These names and signatures are the C library's.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  *now = to_timespec(time_on(clock));
  return 0;
}

int ppoll(pollfd* descriptors, nfds_t count, const timespec* timeout, const sigset_t* mask) {
  return virtual_poll({descriptors, count}, timeout == nullptr ? never : to_nanos(*timeout), mask);
}

int poll(pollfd* descriptors, nfds_t count, int timeout) {
  return virtual_poll({descriptors, count}, timeout < 0 ? never : timeout * millisecond, nullptr);
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  const long deadline = to_nanos(*time) + (flags == TIMER_ABSTIME ? 0 : time_on(clock));
  if (virtual_poll({}, std::max(deadline - time_on(clock), 0L), nullptr) == 0) return 0;
  if (left != nullptr) *left = to_timespec(std::max(deadline - time_on(clock), 0L));
  return EINTR;
}

int nanosleep(const timespec* time, timespec* left) {
  return clock_nanosleep(CLOCK_MONOTONIC, 0, time, left) == 0 ? 0 : -1;
}

/// A signal cannot end this wait, so it wakes often instead, as it is allowed to.
int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* until) {
  const auto wait = reinterpret_cast<decltype(&pthread_cond_clockwait)>(::dlsym(RTLD_NEXT, "pthread_cond_clockwait"));
  if (is_real()) return wait(condition, mutex, clock, until);
  const timespec soon = to_timespec(real_time(clock) + 2 * millisecond);
  wait(condition, mutex, clock, &soon);
  return time_on(clock) < to_nanos(*until) ? 0 : ETIMEDOUT;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace powermeter::test
