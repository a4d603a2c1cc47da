#include "analysis/logs/log_files.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "analysis/logs/stored_logs.hpp"
#include "drivers/base/directory.hpp"
#include "drivers/base/text.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/recording/compression.hpp"
#include "drivers/recording/description.hpp"
#include "drivers/recording/log_paths.hpp"
#include "drivers/stream/quantities.hpp"

namespace powermeter {
namespace {

namespace fs = std::filesystem;

bool is_there(const std::string& path) {
  std::error_code error;
  return fs::exists(path, error);
}

/// The lines of each log are in its `start`, which is quicker to read than its header.
LogFiles stored_meter(const std::string& folder, const std::vector<StoredLog>& stored) {
  LogFiles files{folder, {}, {}, true};
  std::string known_origin;
  for (const StoredLog& log : stored) {
    files.paths.push_back(log.path);
    if (!is_there(log.events())) continue;
    files.events.push_back(log.events());
    const Schema schema = parse_schema(first_line_of(log.events()), log.events());
    if (std::exchange(known_origin, schema.origin) == schema.origin) continue;
    const std::vector<Line> older = std::exchange(files.lines, schema.lines());
    add_new_columns(files.lines, older);
  }
  std::stable_sort(files.lines.begin(), files.lines.end(),
                   [](const Line& a, const Line& b) { return a.number < b.number; });
  return files;
}

/// A meter's folder, or a whole store.
std::vector<LogFiles> stored_meters(std::string folder) {
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  if (const std::vector<StoredLog> stored = distinct_stored_logs(folder); !stored.empty())
    return {stored_meter(folder, stored)};
  std::vector<LogFiles> meters;
  for (const fs::path& inner : list_directory(folder)) {
    if (const std::vector<StoredLog> stored = distinct_stored_logs(inner); !stored.empty())
      meters.push_back(stored_meter(inner, stored));
  }
  if (!meters.empty()) return meters;
  if (::access(folder.c_str(), R_OK | X_OK) != 0)
    throw InputError(describe_errno("cannot read " + folder) + "; the service's store is open to the group powermeter");
  throw InputError(folder + " is a directory with no logs of a daemon's store; name the logs in it");
}

void find_events(LogFiles& log) {
  // The events count the rows that the means were made of.
  if (const std::optional<StoredLog> stored = StoredLog::at(log.name);
      stored && stored->form == StoredLog::Form::means) {
    log.has_chosen_parts = true;
    if (is_there(stored->events())) log.events.push_back(stored->events());
  }
  // The log may have been compressed, or unpacked, since it was written.
  const std::string plain =
      compression_of(log.name) == Compression::none ? log.name : fs::path(log.name).replace_extension().string();
  for (const std::string& name : {log.name, plain, plain + ".zst", plain + ".gz"}) {
    const bool is_its_own = name == log.name || name == plain || !is_there(name);
    if (log.events.empty() && is_its_own && is_there(events_path_of(name))) log.events.push_back(events_path_of(name));
  }
}

bool are_distinct(const std::vector<std::string>& names) {
  return std::set(names.begin(), names.end()).size() == names.size();
}

std::vector<std::string> name_files(const std::vector<std::string>& logs) {
  const auto names_by = [&](auto name_of) {
    std::vector<std::string> names(logs.size());
    std::transform(logs.begin(), logs.end(), names.begin(),
                   [&](const std::string& log) -> std::string { return name_of(fs::path(log)); });
    return names;
  };
  std::vector<std::string> stems = names_by([](const fs::path& path) { return stem_of(path.filename()); });
  if (!are_distinct(stems)) {
    std::vector<std::string> folders =
        names_by([](const fs::path& path) { return fs::absolute(path).parent_path().filename(); });
    return are_distinct(folders) ? folders : names_by([](const fs::path& path) { return path; });
  }
  // `run -o run.csv` writes run.METER.csv.
  const std::string prefix = stems.front().substr(0, stems.front().find('.') + 1);
  const auto has_prefix = [&](const std::string& stem) { return stem.starts_with(prefix) && stem != prefix; };
  if (stems.size() > 1 && std::all_of(stems.begin(), stems.end(), has_prefix)) {
    for (std::string& stem : stems) stem.erase(0, prefix.size());
  }
  return stems;
}

void add_parts(LogFiles& log, const std::map<int, std::string>& parts, const std::function<void(Warning)>& warn) {
  for (int last = 0; const auto& [number, path] : parts) {
    if ((last > 0 || !log.has_chosen_parts) && number > last + 1)
      warn({"rows_missing", part_path(log.name, last + 1) + " is missing among the parts", true});
    last = number;
    log.paths.push_back(path);
  }
}

}  // namespace

std::vector<LogFiles> group_logs(const std::vector<std::string>& paths, const std::function<void(Warning)>& warn) {
  std::vector<LogFiles> logs;
  std::map<std::string, std::map<int, std::string>> parts;
  std::set<fs::path> seen;
  std::set<std::string> with_chosen_parts;
  std::vector<LogFiles> folders;
  const auto claim = [&](const std::string& path) {
    // The forms of a stored log are the same log.
    const std::optional<StoredLog> stored = StoredLog::at(path);
    std::error_code error;
    const fs::path real = fs::weakly_canonical(fs::absolute(stored ? stored->events() : path, error), error);
    const bool is_new = seen.insert(error ? fs::path(path) : real).second;
    if (!is_new) warn({"counted_once", path + " is given twice, and counts once"});
    return is_new;
  };
  const auto add = [&](const std::string& log, int number, const std::string& path) {
    if (!claim(path)) return;
    if (!parts.contains(log)) logs.push_back({log, {}, {}});
    parts[log][number] = path;
  };
  // Folders go first, so that they stay whole if some of their logs are named too.
  std::vector<std::string> sorted = paths;
  std::stable_partition(sorted.begin(), sorted.end(), [](const std::string& path) { return is_there(path + "/"); });
  for (const std::string& path : sorted) {
    if (std::error_code error; fs::is_directory(path, error)) {
      for (LogFiles& meter : stored_meters(path)) {
        std::erase_if(meter.paths, std::not_fn(claim));
        if (!meter.paths.empty()) folders.push_back(std::move(meter));
      }
      continue;
    }
    const std::vector<int> numbers = path == "-" || is_there(path) ? std::vector<int>{} : existing_parts(path);
    for (const int number : numbers) add(path, number, part_path(path, number));
    // A pattern such as run* takes the events along.
    if (!numbers.empty() || ((path.ends_with(events_path_of({})) || path.ends_with(".csv.index")) && paths.size() > 1))
      continue;
    const Part part = as_part(path).value_or(Part{path, 0});
    add(part.log, part.number, path);
    if (part.number > 0) with_chosen_parts.insert(part.log);
  }
  if (logs.empty() && folders.empty()) throw InputError("these are all events files; name the log");

  for (LogFiles& log : logs) {
    log.has_chosen_parts = with_chosen_parts.contains(log.name);
    add_parts(log, parts[log.name], warn);
    find_events(log);
  }
  logs.insert(logs.end(), folders.begin(), folders.end());
  return logs;
}

std::vector<Warning> warn_of_stored_logs_left_out(const std::vector<std::string>& paths, bool has_window) {
  std::map<std::string, std::set<Time>> given;
  for (const std::string& path : paths) {
    if (const std::optional<StoredLog> log = StoredLog::at(path))
      given[log->folder().empty() ? "." : log->folder()].insert(log->first);
  }
  std::vector<Warning> warnings;
  for (const auto& entry : given) {
    std::vector<StoredLog> others = distinct_stored_logs(entry.first);
    std::erase_if(others, [&](const StoredLog& log) { return entry.second.contains(log.first); });
    if (others.empty()) continue;
    // That is what a script gets which says *.csv, and means them all. With a window, its coverage tells.
    const bool lacks_packed = std::any_of(others.begin(), others.end(),
                                          [](const StoredLog& log) { return log.form != StoredLog::Form::plain; });
    warnings.push_back({"part_of_store",
                        fmt::format("{} has {} more, which are left out; give the folder itself for all of its rows",
                                    entry.first, count_of(others.size(), "log")),
                        lacks_packed && !has_window});
  }
  return warnings;
}

std::vector<Line> number_lines(const std::vector<std::string>& names) {
  std::vector<Line> lines;
  for (const std::string& name : names) {
    const std::optional<LineRange> range = name.starts_with("line") ? parse_line_range(name.substr(4)) : std::nullopt;
    lines.push_back({range ? range->first : static_cast<int>(lines.size()), name, std::nullopt});
  }
  return lines;
}

std::vector<std::string> name_meters(const std::vector<LogFiles>& logs) {
  std::map<std::string, std::size_t> place_of_file;
  std::vector<std::string> files;
  for (const LogFiles& log : logs) {
    const std::string& file = log.device.empty() ? log.name : log.table;
    if (place_of_file.emplace(file, files.size()).second) files.push_back(file);
  }
  files = name_files(files);
  std::vector<std::string> names;
  for (const LogFiles& log : logs) {
    const std::string& file = files[place_of_file[log.device.empty() ? log.name : log.table]];
    names.push_back(log.device.empty() ? file : files.size() == 1 ? log.device : file + "." + log.device);
  }
  return names;
}

bool can_read_twice(const std::string& log) {
  std::error_code error;
  return log != "-" && !fs::is_other(log, error);
}

}  // namespace powermeter
