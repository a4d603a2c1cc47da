#pragma once

#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "drivers/base/time_span.hpp"
#include "drivers/base/wait.hpp"
#include "drivers/stream/rows.hpp"
#include "drivers/stream/setup.hpp"

// Markers travel from any process of a user to that user's recorders on the same machine, on abstract Unix
// sockets, which leave no file behind. Each is a connection of its own: thousands of those can wait, in order, for a
// recorder that is busy or stopped, but only ten datagrams.

namespace powermeter {

inline constexpr std::string_view marker_variable = "POWERMETER_MARKS";

inline constexpr std::string_view no_hardware_marker =
    "warning: a hardware marker was asked for, but this meter has none, or is not streaming";

/// The channels that markers from this process go to: those in `marker_variable`, or the user's own.
std::vector<std::string> marker_channels();

/// Throws `InputError` unless it is one line of UTF-8, of at most 256 bytes.
void check_label(std::string_view label);

/// Returns how many listeners took it. Throws `Error` if one that is there did not.
int send_marker(std::string_view label, Event::Edge edge, Nanos since_boot, bool asks_hardware);

class MarkerListener {
 public:
  /// Both are called on a thread of the listener's. Throws `Error`.
  MarkerListener(const std::string& channel, EventSink sink, std::function<void()> mark_hardware);
  /// Passes on every marker that was accepted.
  ~MarkerListener();

  /// Returns once every marker sent so far has been passed on.
  void catch_up();

 private:
  UniqueFd socket_;
  EventSink sink_;
  std::function<void()> mark_hardware_;
  HostClock clock_;
  std::mutex receiving_;
  Flag closing_;
  std::thread thread_;
};

}  // namespace powermeter
