#pragma once

#include <csignal>
#include <functional>
#include <thread>

#include "drivers/base/wait.hpp"

namespace powermeter::cli {

/// Until there is something to clean up, SIGINT and SIGTERM end the program with status 0.
void exit_on_stop_signals();

/// Turns SIGINT, SIGTERM and SIGHUP (unless it is ignored, as under nohup) into one call on a thread of its own.
/// Make it before any other thread, since threads inherit which signals are blocked.
class StopSignals {
 public:
  /// With `on_hangup`, SIGHUP calls that instead, as often as it comes.
  explicit StopSignals(std::function<void()> on_signal, std::function<void()> on_hangup = {});
  ~StopSignals();

 private:
  Flag closing_;
  UniqueFd signals_;
  sigset_t blocked_before_{};
  bool was_signalled_ = false;
  std::thread thread_;
};

}  // namespace powermeter::cli
