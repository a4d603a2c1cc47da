#include "analysis/logs/log_files.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include <powermeter/error.hpp>

#include "drivers/recording/compression.hpp"
#include "drivers/recording/log_paths.hpp"
#include "drivers/stream/quantities.hpp"

namespace powermeter {
namespace {

namespace fs = std::filesystem;

bool is_there(const std::string& path) {
  std::error_code error;
  return fs::exists(path, error);
}

bool are_distinct(const std::vector<std::string>& names) {
  return std::set(names.begin(), names.end()).size() == names.size();
}

}  // namespace

std::vector<LogFiles> group_logs(const std::vector<std::string>& paths, const EventSink& sink) {
  std::vector<LogFiles> logs;
  std::map<std::string, std::map<int, std::string>> parts;
  std::set<fs::path> seen;
  std::set<std::string> with_chosen_parts;
  const auto add = [&](const std::string& log, int number, const std::string& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    if (!seen.insert(error ? fs::path(path) : real).second)
      throw InputError(path + " is given twice, and would be counted twice");
    if (!parts.contains(log)) logs.push_back({log, {}, {}});
    parts[log][number] = path;
  };
  for (const std::string& path : paths) {
    const std::vector<int> numbers = path == "-" || is_there(path) ? std::vector<int>{} : existing_parts(path);
    for (const int number : numbers) add(path, number, part_path(path, number));
    // A pattern such as run* takes the events along.
    if (!numbers.empty() || (path.ends_with(events_path_of({})) && paths.size() > 1)) continue;
    const Part part = as_part(path).value_or(Part{path, 0});
    add(part.log, part.number, path);
    if (part.number > 0) with_chosen_parts.insert(part.log);
  }
  if (logs.empty()) throw InputError("these are all events files; name the log");

  for (LogFiles& log : logs) {
    log.has_chosen_parts = with_chosen_parts.contains(log.name);
    for (int last = 0; const auto& [number, path] : parts[log.name]) {
      if ((last > 0 || !log.has_chosen_parts) && number > last + 1)
        sink({.cause = Event::Cause::missing_bytes,
              .message = part_path(log.name, last + 1) + " is missing among the parts"});
      last = number;
      log.paths.push_back(path);
    }
    // The log may have been compressed, or unpacked, since it was written.
    const std::string plain =
        compression_of(log.name) == Compression::none ? log.name : fs::path(log.name).replace_extension().string();
    for (const std::string& name : {log.name, plain, plain + ".zst", plain + ".gz"}) {
      const bool is_its_own = name == log.name || name == plain || !is_there(name);
      if (log.events.empty() && is_its_own && is_there(events_path_of(name)))
        log.events.push_back(events_path_of(name));
    }
  }
  return logs;
}

std::vector<std::string> name_meters(const std::vector<LogFiles>& logs) {
  const auto names_by = [&](auto name_of) {
    std::vector<std::string> names(logs.size());
    std::transform(logs.begin(), logs.end(), names.begin(),
                   [&](const LogFiles& log) -> std::string { return name_of(fs::path(log.name)); });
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

bool can_read_twice(const std::string& log) {
  std::error_code error;
  return log != "-" && !fs::is_other(log, error);
}

}  // namespace powermeter
