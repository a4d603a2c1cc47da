#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include <powermeter/error.hpp>

#include "cli/command.hpp"
#include "cli/console.hpp"

namespace {

/// With a standard stream closed, the port could take its number, and rows would be sent to the meter as commands.
void fill_closed_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // Opened the wrong way round, so that using it still fails.
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

/// As errors from write(2), these leave us the chance to stop the meter and say what happened.
void ignore_write_signals() {
  struct sigaction ignore {};
  ignore.sa_handler = SIG_IGN;
  ::sigaction(SIGPIPE, &ignore, nullptr);
  ::sigaction(SIGXFSZ, &ignore, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace powermeter::cli;
  fill_closed_standard_streams();
  ignore_write_signals();
  try {
    return run_command_line(all_commands(), argc, argv);
  } catch (const std::exception& error) {
    say(std::string("error: ") + error.what());
    return dynamic_cast<const powermeter::InputError*>(&error) != nullptr ? bad_usage : failure;
  }
}
