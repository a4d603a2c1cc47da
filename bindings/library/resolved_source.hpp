#pragma once

#include <sys/types.h>

#include <thread>

#include "drivers/base/wait.hpp"
#include "drivers/open_stream.hpp"

namespace powermeter {

/// The port as the user gave it, for messages and events.
inline std::string port_label(const Options& options) {
  return !options.port.empty()        ? options.port
         : options.usb_serial.empty() ? options.device
                                      : "usb:" + options.usb_serial;
}

/// The source that options name, with a way to daemons, and `sim` resolved to a simulator that lasts as long as this.
class ResolvedSource {
 public:
  enum class SimulatorIn {
    process,  ///< Its work is not counted as the reader's. It ends with the thread that made it.
    thread,   ///< For another's program, which may not be fit to fork.
  };

  explicit ResolvedSource(Options options, double simulator_speed = 1, SimulatorIn place = SimulatorIn::process);
  ResolvedSource(const ResolvedSource&) = delete;
  ResolvedSource& operator=(const ResolvedSource&) = delete;
  ~ResolvedSource();

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const StreamExtras& extras() const { return extras_; }

 private:
  Options options_;
  StreamExtras extras_;
  pid_t process_ = 0;
  Flag stop_;
  std::jthread thread_;
};

}  // namespace powermeter
