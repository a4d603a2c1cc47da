#pragma once

#include "drivers/recording/input_stream.hpp"
#include "drivers/stream/absences.hpp"

namespace powermeter {

/// A window of a daemon's meter in the form of a log, which is fetched anew on each call.
struct RemoteLog {
  std::function<std::unique_ptr<InputStream>()> rows;
  std::function<std::unique_ptr<InputStream>()> events;
  Absences absences{};
  std::string warning{};
};

/// The files that hold one meter's rows, in order.
struct LogFiles {
  std::string name;                ///< As given, or without its part number.
  std::vector<std::string> paths;  ///< "-" is standard input.
  std::vector<std::string> events;
  bool has_chosen_parts = false;      ///< Parts were named one by one, so others may be left out on purpose.
  std::optional<RemoteLog> remote{};  ///< In place of files.
  std::vector<Line> lines{};          ///< Of all the files, if those are known to differ.
};

/// Gathers the parts of each rotated log, named whole or one by one, and finds the events. Throws `InputError`.
std::vector<LogFiles> group_logs(const std::vector<std::string>& paths, const EventSink& sink);

/// Short names that tell the logs apart.
std::vector<std::string> name_meters(const std::vector<LogFiles>& logs);

/// It is not standard input or a pipe.
bool can_read_twice(const std::string& log);

}  // namespace powermeter
