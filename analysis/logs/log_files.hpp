#pragma once

#include <map>

#include "analysis/energy/warning.hpp"
#include "drivers/recording/input_stream.hpp"
#include "drivers/stream/absences.hpp"
#include "drivers/stream/schema.hpp"

namespace powermeter {

/// A window of a daemon's meter in the form of a log, which is fetched anew on each call.
struct RemoteLog {
  std::size_t parts = 1;
  std::function<std::unique_ptr<InputStream>(std::size_t)> rows;
  std::function<std::unique_ptr<InputStream>()> events;
  std::vector<Line> lines{};
  Absences absences{};

  std::string warning{};
  std::string host{};
};

/// Rows that need no parsing, such as those of a time-series server.
struct FetchedLog {
  /// Replaces its argument with the next rows. Returns false at the end.
  using Reader = std::function<bool(Rows&)>;

  std::string name;
  std::vector<Line> lines;
  std::optional<StatedColumns> stated;
  std::function<Reader()> open;
  std::string node{};
};

/// The files that hold one meter's rows, in order.
struct LogFiles {
  std::string name;                ///< As given, or without its part number.
  std::vector<std::string> paths;  ///< "-" is standard input.
  std::vector<std::string> events;
  bool has_chosen_parts = false;                ///< Parts were named one by one, so others may be left out on purpose.
  std::optional<RemoteLog> remote{};            ///< In place of files.
  std::vector<Line> lines{};                    ///< Of all the files, if those are known to differ.
  std::map<std::string, FetchedLog> fetched{};  ///< In place of these paths.
  std::string device{};                         ///< If it is one of several in a table,
  std::string table{};                          ///< which is this.
  bool repeats_rows = false;                    ///< A file may begin with rows of the one before.
};

/// Gathers the parts of each rotated log, named whole or one by one, or of a meter's folder in a store, and finds the
/// events. Throws `InputError`.
std::vector<LogFiles> group_logs(const std::vector<std::string>& paths, const std::function<void(Warning)>& warn);

/// For logs of a store that are named one by one: a warning for each folder that has others too.
std::vector<Warning> warn_of_stored_logs_left_out(const std::vector<std::string>& paths, bool has_window);

/// Numbered by their default names, or else by their place.
std::vector<Line> number_lines(const std::vector<std::string>& names);

/// Short names that tell the logs apart.
std::vector<std::string> name_meters(const std::vector<LogFiles>& logs);

/// It is not standard input or a pipe.
bool can_read_twice(const std::string& log);

}  // namespace powermeter
