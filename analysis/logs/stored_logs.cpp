#include "analysis/logs/stored_logs.hpp"

#include <date/date.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <tuple>

#include "analysis/logs/time_spec.hpp"
#include "drivers/base/directory.hpp"
#include "drivers/recording/log_paths.hpp"

namespace powermeter {
namespace {

using Form = StoredLog::Form;

// The daemon writes the first three. An admin may have made the last.
constexpr std::array<std::pair<std::string_view, Form>, 4> stored_endings{{{".csv", Form::plain},
                                                                           {".csv.zst", Form::compressed},
                                                                           {".means.csv.zst", Form::means},
                                                                           {".csv.gz", Form::compressed}}};

std::string stem_for(Time first) {
  return date::format("%Y%m%dT%H%M%SZ", first);
}

}  // namespace

std::optional<StoredLog> StoredLog::at(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename();
  const std::string stem = name.substr(0, name.find('Z') + 1);
  for (const auto& [ending, form] : stored_endings) {
    if (name.substr(stem.size()) != ending) continue;
    const std::optional<Time> first = parse_date(stem, TimeZone::named("UTC"));
    if (first && stem == stem_for(*first)) return StoredLog{path, *first, form};
  }
  return std::nullopt;
}

StoredLog StoredLog::in(const std::string& folder, Time first, Form form) {
  const std::string name = stem_for(first).append(stored_endings.at(static_cast<std::size_t>(form)).first);
  return {std::filesystem::path(folder) / name, first, form};
}

std::string StoredLog::folder() const {
  return std::filesystem::path(path).parent_path();
}

std::string StoredLog::events() const {
  return events_path_of(in(folder(), first, Form::plain).path);
}

std::vector<StoredLog> list_stored_logs(const std::string& folder) {
  std::vector<StoredLog> logs;
  for (const std::filesystem::path& path : list_directory(folder.empty() ? "." : folder)) {
    if (std::optional<StoredLog> log = StoredLog::at(path)) logs.push_back(std::move(*log));
  }
  std::sort(logs.begin(), logs.end(), [](const StoredLog& a, const StoredLog& b) {
    return std::tie(a.first, a.form) < std::tie(b.first, b.form);
  });
  return logs;
}

std::vector<StoredLog> distinct_stored_logs(const std::string& folder) {
  std::vector<StoredLog> logs = list_stored_logs(folder);
  const auto is_same_log = [](const StoredLog& a, const StoredLog& b) { return a.first == b.first; };
  logs.erase(std::unique(logs.begin(), logs.end(), is_same_log), logs.end());
  return logs;
}

std::string present_form_of(const std::string& path) {
  const std::optional<StoredLog> log = StoredLog::at(path);
  std::error_code error;
  if (!log || std::filesystem::exists(path, error)) return path;
  for (const Form form : {Form::compressed, Form::means}) {
    std::string other = StoredLog::in(log->folder(), log->first, form).path;
    if (std::filesystem::exists(other, error)) return other;
  }
  return path;
}

}  // namespace powermeter
