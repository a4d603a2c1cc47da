#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <set>

#include <powermeter/error.hpp>

#include "analysis/experiment/run_plan.hpp"
#include "drivers/base/file.hpp"

namespace powermeter {

struct LaunchFailure : Error {
  LaunchFailure(const std::string& message, int exit_status) : Error(message, "launch_failed"), status(exit_status) {}
  int status;
};

/// Runs one command at a time, with our streams, process group and signal dispositions, as if we were not there.
/// Make it before any thread, since threads inherit which signals are blocked.
class CommandRunner {
 public:
  CommandRunner();
  CommandRunner(const CommandRunner&) = delete;
  CommandRunner& operator=(const CommandRunner&) = delete;
  ~CommandRunner();

  /// `environment` is laid over ours. Throws `LaunchFailure`.
  void start(Words command, Words environment, int input);

  /// The commands' output goes to our standard error instead, since a result takes standard output.
  bool diverts_output = false;

  /// Whether we have been stopped and continued since the start of the last command.
  [[nodiscard]] bool was_stopped() const { return was_stopped_; }

  /// Whether any process is left that a command has started. They become our children when their parents end.
  [[nodiscard]] bool has_leftovers() const;
  /// Those that are there now are meant to stay.
  void accept_leftovers();

  /// When it is readable, call `handle_signals`.
  [[nodiscard]] int fd() const { return signals_.get(); }
  /// Passes on the signals that the command has not had itself, and notices its end.
  void handle_signals();

  /// Of the last command, once it has ended, as a shell gives it.
  [[nodiscard]] std::optional<int> status() const { return status_; }
  /// The first signal that asked us to stop, or 0.
  [[nodiscard]] int stop_signal() const { return stop_signal_; }
  /// Whether that was Ctrl-C at the terminal.
  [[nodiscard]] bool was_interrupted_by_key() const { return was_interrupted_by_key_; }

 private:
  UniqueFd signals_;
  sigset_t blocked_before_{};
  pid_t child_ = 0;
  std::optional<int> status_;
  std::set<pid_t> accepted_;
  bool was_stopped_ = false;
  int stop_signal_ = 0;
  bool was_interrupted_by_key_ = false;
};

}  // namespace powermeter
