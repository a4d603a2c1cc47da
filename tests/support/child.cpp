#include "tests/support/child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <stdexcept>
#include <thread>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"
#include "drivers/base/host_clock.hpp"

namespace powermeter::test {
namespace {

std::vector<char*> pointers_to(Arguments& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

bool is_preload(std::string_view variable) {
  return variable.starts_with("LD_PRELOAD=");
}

}  // namespace

double Outcome::cpu_seconds() const {
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

Child::Child(const Arguments& command, const ChildOptions& options) {
  posix_spawn_file_actions_t actions{};
  ::posix_spawn_file_actions_init(&actions);
  const auto connect = [&](int stream, int fd, const std::string& path, int flags) {
    fd >= 0 ? ::posix_spawn_file_actions_adddup2(&actions, fd, stream)
            : ::posix_spawn_file_actions_addopen(&actions, stream, path.c_str(), flags, 0600);
  };
  connect(STDIN_FILENO, options.in, "/dev/null", O_RDONLY);
  connect(STDOUT_FILENO, options.out, streams_ / "out", O_WRONLY | O_CREAT);
  connect(STDERR_FILENO, options.err, streams_ / "err", O_WRONLY | O_CREAT);

  // What the test runner ignores, as under nohup, must not be handed down.
  posix_spawnattr_t attributes{};
  sigset_t all{};
  ::sigfillset(&all);
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigdefault(&attributes, &all);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  Arguments arguments = command;
  Arguments environment = options.environment;
  // Neither read nor write the configuration of whoever runs the tests.
  environment.insert(environment.end(),
                     {"POWERMETER_CONFIG=/dev/null", "XDG_CONFIG_HOME=", "POWERMETER_DAEMON=", "POWERMETER_TOKEN="});
  // Nor may markers reach their recorders, or those of another test.
  environment.push_back(fmt::format("POWERMETER_MARKS=test-{}", ::getpid()));
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view inherited = *variable;
    const auto preload = std::find_if(environment.begin(), environment.end(), is_preload);
    if (is_preload(inherited) && preload != environment.end()) {
      *preload += fmt::format(":{}", inherited.substr(inherited.find('=') + 1));
    } else {
      environment.emplace_back(inherited);
    }
  }
  const int error = ::posix_spawnp(&pid_, arguments[0].c_str(), &actions, &attributes, pointers_to(arguments).data(),
                                   pointers_to(environment).data());
  ::posix_spawn_file_actions_destroy(&actions);
  ::posix_spawnattr_destroy(&attributes);
  if (error != 0) throw std::runtime_error("cannot run " + arguments[0]);
}

Child::~Child() {
  if (pid_ == 0) return;
  signal(SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Child::signal(int number) const {
  if (pid_ != 0) ::kill(pid_, number);
}

Outcome Child::wait(std::chrono::seconds limit) {
  Outcome outcome;
  int status = 0;
  for (const Nanos deadline = boot_time() + limit; ::wait4(pid_, &status, WNOHANG, &outcome.usage) == 0;) {
    if (boot_time() > deadline) throw std::runtime_error("the program did not end; it said: " + err());
    sleep_seconds(0.005);
  }
  pid_ = 0;
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  outcome.out = out();
  outcome.err = err();
  // Its exit status could pass for one of the program's own.
  if (contains(outcome.err, "Sanitizer")) throw std::runtime_error(outcome.err);
  return outcome;
}

bool Child::has_ended() const {
  siginfo_t info{};
  return ::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

Outcome Child::stop(int signal_number) {
  signal(signal_number);
  return wait();
}

double Child::peak_mebibytes() const {
  const std::string status = slurp(fmt::format("/proc/{}/status", pid_));
  return std::stod(status.substr(status.find("VmHWM:") + 6)) / 1024;
}

std::size_t Child::open_descriptors() const {
  return list_directory(fmt::format("/proc/{}/fd", pid_)).size();
}

Arguments program(const Arguments& arguments) {
  return Arguments{POWERMETER_PROGRAM} + arguments;
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("pipe");
  read_end = UniqueFd(ends[0]);
  write_end = UniqueFd(ends[1]);
}

std::string read_to_end(int fd) {
  std::string text;
  std::array<std::uint8_t, 4096> piece{};
  while (const std::size_t size = read_some(fd, piece, "a pipe")) text += as_text(Bytes(piece).first(size));
  return text;
}

void wait_until(std::string_view what, const std::function<bool()>& condition) {
  for (const Nanos deadline = boot_time() + std::chrono::seconds(30); !condition(); sleep_seconds(0.02)) {
    if (boot_time() > deadline) throw std::runtime_error(fmt::format("gave up waiting for {}", what));
  }
}

void sleep_seconds(double seconds) {
  std::this_thread::sleep_for(Seconds(seconds));
}

}  // namespace powermeter::test
