#pragma once

#include "drivers/stream/link.hpp"

namespace powermeter {

/// An Arduino resets when its port is opened. Its bootloader then needs 0.84 s of silence, and one byte during that
/// time costs 9 s.
class Bootloader {
 public:
  void wait(Link& link) {
    may_be_running_ = link.port().has_control_lines();
    if (may_be_running_) link.pause(std::chrono::seconds(2));
    may_be_running_ = false;
  }

  /// Returns false if the port has no way to reset the board.
  bool reset_board(Link& link) {
    if (!link.port().has_control_lines()) return false;
    may_be_running_ = true;
    link.port().set_dtr(false);
    link.pause(std::chrono::milliseconds(100));
    link.port().set_dtr(true);
    wait(link);
    return true;
  }

  /// If a wait was interrupted, nothing may be sent.
  void stop_board(Link& link, Bytes command) const {
    if (may_be_running_) return;
    link.send(command);
    link.discard_until_quiet(std::chrono::milliseconds(20), std::chrono::milliseconds(300));
  }

 private:
  bool may_be_running_ = false;
};

}  // namespace powermeter
