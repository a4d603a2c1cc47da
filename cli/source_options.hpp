#pragma once

#include <sys/types.h>

#include <optional>

#include "cli/command.hpp"
#include "drivers/open_stream.hpp"

namespace powermeter::cli {

/// The options of every command that reads a meter.
Command::Group source_options(Options& options);

/// The source that options name, with the port `sim` resolved to a simulator that lasts as long as this does.
/// The simulator is a process of its own, so its work is not counted as the reader's. Make it before other threads.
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

inline constexpr std::string_view simulator_port = "sim";

}  // namespace powermeter::cli
