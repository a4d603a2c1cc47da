#include "analysis/experiment/command_runner.hpp"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "drivers/base/directory.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/base/wait.hpp"

namespace powermeter {
namespace {

std::vector<char*> c_strings(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::set<pid_t> living_children() {
  std::set<pid_t> children;
  // Having none is the usual case, and needs no look at every process.
  if (siginfo_t ended{}; ::waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0) return children;
  const std::string own = std::to_string(::getpid());
  for (const std::filesystem::path& folder : list_directory("/proc")) {
    const std::optional<pid_t> process = parse_integer<pid_t>(folder.filename().string());
    const std::string status = process ? first_line_of(folder / "stat") : "";
    const std::vector<std::string_view> fields = split(std::string_view(status).substr(status.rfind(')') + 1), ' ');
    if (process && fields.size() > 2 && fields[2] == own && fields[1] != "Z") children.insert(*process);
  }
  return children;
}

}  // namespace

bool CommandRunner::has_leftovers() const {
  const std::set<pid_t> children = living_children();
  return !std::includes(accepted_.begin(), accepted_.end(), children.begin(), children.end());
}

void CommandRunner::accept_leftovers() {
  accepted_ = living_children();
}

CommandRunner::CommandRunner() {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  accept_leftovers();
  // Were this ignored, the command's status would be thrown away.
  const struct sigaction usual {};
  ::sigaction(SIGCHLD, &usual, nullptr);
  sigset_t signals{};
  ::sigemptyset(&signals);
  for (const int number : {SIGCHLD, SIGCONT, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) {
    if (number != SIGHUP || !is_signal_ignored(number)) ::sigaddset(&signals, number);
  }
  ::pthread_sigmask(SIG_BLOCK, &signals, &blocked_before_);
  signals_ = UniqueFd(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals_) throw_errno("signalfd");
}

CommandRunner::~CommandRunner() {
  handle_signals();
  ::pthread_sigmask(SIG_SETMASK, &blocked_before_, nullptr);
}

void CommandRunner::start(Words command, Words environment, int input) {
  handle_signals();
  was_stopped_ = false;
  const auto given = std::ssize(environment);
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    const auto replaces = [&](const std::string& ours) { return text.starts_with(ours.substr(0, ours.find('=') + 1)); };
    if (std::none_of(environment.begin(), environment.begin() + given, replaces)) environment.emplace_back(text);
  }
  posix_spawnattr_t attributes{};
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &blocked_before_);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawn_file_actions_t streams{};
  ::posix_spawn_file_actions_init(&streams);
  if (input != STDIN_FILENO) ::posix_spawn_file_actions_adddup2(&streams, input, STDIN_FILENO);
  if (diverts_output) ::posix_spawn_file_actions_adddup2(&streams, STDERR_FILENO, STDOUT_FILENO);
  const auto spawn = [&] {
    return ::posix_spawnp(&child_, command[0].c_str(), &streams, &attributes, c_strings(command).data(),
                          c_strings(environment).data());
  };
  const std::string name = command[0];
  int error = spawn();
  if (error == ENOEXEC) {  // A script with no #! line.
    command.insert(command.begin(), {"/bin/sh", "-c", R"(exec "$0" "$@")"});
    error = spawn();
  }
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&streams);
  status_.reset();
  if (error == 0) return;
  child_ = 0;
  errno = error;
  const std::string reason = describe_errno("cannot run '" + printable(name) + "'");
  const bool is_shell_text = error == ENOENT && name.find(' ') != std::string::npos;
  throw LaunchFailure(reason + (is_shell_text ? "; a shell command goes after -c" : ""), error == ENOENT ? 127 : 126);
}

void CommandRunner::handle_signals() {
  for (signalfd_siginfo signal{}; ::read(signals_.get(), &signal, sizeof signal) > 0;) {
    const auto number = static_cast<int>(signal.ssi_signo);
    // A terminal's keys reach the whole process group. One that a background job ignores is not meant for it.
    const bool is_from_key = signal.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
    was_stopped_ = was_stopped_ || number == SIGCONT;
    if (number == SIGCHLD || number == SIGCONT || (is_from_key && is_signal_ignored(number))) continue;
    if (child_ > 0 && !is_from_key) ::kill(child_, number);
    if (stop_signal_ != 0 || number == SIGUSR1 || number == SIGUSR2) continue;
    stop_signal_ = number;
    was_interrupted_by_key_ = is_from_key && number == SIGINT;
  }
  int status = 0;
  for (pid_t ended = 0; (ended = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended != child_) continue;
    child_ = 0;
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
}

}  // namespace powermeter
