#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "cli/command.hpp"
#include "cli/stop_signals.hpp"

namespace {

/// With a standard stream closed, the port could take its number, and rows would be sent to the meter as commands.
void fill_closed_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // Opened the wrong way round, so that using it still fails.
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_CLOEXEC | (stream == STDIN_FILENO ? O_WRONLY : O_RDONLY));
  }
}

/// As errors from write(2), these leave us the chance to stop the meter and say what happened. Unlike ignoring them,
/// a handler is not handed down to a command that we run.
void disarm_write_signals() {
  struct sigaction nothing {};
  nothing.sa_handler = [](int /*signal*/) {};
  nothing.sa_flags = SA_RESTART;
  for (const int number : {SIGPIPE, SIGXFSZ}) {
    if (!powermeter::is_signal_ignored(number)) ::sigaction(number, &nothing, nullptr);
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace powermeter::cli;
  fill_closed_standard_streams();
  disarm_write_signals();
  return run_command_line(all_commands(), argc, argv);
}
