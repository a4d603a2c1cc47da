#pragma once

#include <sys/types.h>

#include <optional>

#include "analysis/calibrate/steady_reading.hpp"
#include "cli/command.hpp"
#include "drivers/configuration/selection.hpp"
#include "drivers/open_stream.hpp"

namespace powermeter::cli {

/// The options of every command that reads a meter.
Command::Group source_options(MeterArguments& arguments);
/// The same for a command that takes only live meters, and any number of them.
Command::Group source_options(MeterArguments& arguments, std::vector<std::string>& meters);
Command::Option config_option(std::string& path);

/// Throws `InputError` for flags that cannot be meant for several meters at once.
void refuse_flags_for_several(const Settings& flags);

/// Sets the options that the flags and the configuration decide, and says any warning.
void configure(const MeterArguments& arguments, Options& options);

/// The port as the user gave it, for messages and events.
inline std::string port_label(const Options& options) {
  return options.port.empty() ? "usb:" + options.usb_serial : options.port;
}

/// The source that options name, with a way to daemons, and `sim` resolved to a simulator that lasts as long as this.
/// The simulator is a process of its own, so its work is not counted as the reader's. It ends with the thread
/// that made it.
class ResolvedSource {
 public:
  explicit ResolvedSource(Options options, double simulator_speed = 1);
  ResolvedSource(const ResolvedSource&) = delete;
  ResolvedSource& operator=(const ResolvedSource&) = delete;
  ~ResolvedSource();

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] const StreamExtras& extras() const { return extras_; }

 private:
  Options options_;
  StreamExtras extras_;
  pid_t simulator_ = 0;
};

/// `read_steady`, which Ctrl-C can interrupt.
SteadyReading read_steady_until_signal(OpenStream& stream);

}  // namespace powermeter::cli
