#include "drivers/recording/log_paths.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/base/directory.hpp"
#include "drivers/base/file.hpp"
#include "drivers/recording/compression.hpp"

namespace powermeter {

namespace fs = std::filesystem;

void check_output_path(const std::string& path, IfExists if_exists, std::string_view hint) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (fs::is_directory(status)) throw InputError(fmt::format("cannot write {}: it is a directory", path));
  if (fs::is_regular_file(status) && if_exists == IfExists::refuse) {
    throw InputError(fmt::format("{} exists; --force replaces it{}", path, hint));
  }
  const fs::path target = fs::exists(status) ? fs::path(path) : fs::path(path).parent_path() / ".";
  if (::access(target.c_str(), W_OK) != 0) throw InputError(describe_errno("cannot write " + path));
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code error;
  if (fs::exists(a, error)) return fs::is_regular_file(a, error) && fs::equivalent(a, b, error);
  return fs::weakly_canonical(fs::absolute(a, error), error) == fs::weakly_canonical(fs::absolute(b, error), error);
}

void refuse_shared_files(const NamedPaths& written, const NamedPaths& others) {
  NamedPaths all = written;
  all.insert(all.end(), others.begin(), others.end());
  for (auto file = all.begin(); file != all.begin() + std::ssize(written); ++file) {
    for (auto other = file + 1; other != all.end(); ++other) {
      if (file->second.empty() || other->second.empty() || !is_same_file(file->second, other->second)) continue;
      throw InputError(fmt::format("{} and {} are the same file, {}", file->first, other->first, file->second));
    }
  }
}

std::string stem_of(const std::string& path) {
  fs::path stem = path;
  if (compression_of(path) != Compression::none) stem.replace_extension();
  return stem.replace_extension();
}

std::string events_path_of(const std::string& path) {
  return path + ".events.jsonl";
}

std::optional<Part> as_part(const std::string& path) {
  constexpr std::string_view mark = ".part";
  const std::size_t at = path.rfind(mark);
  if (at == std::string::npos) return std::nullopt;
  Part part;
  const char* const rest = std::from_chars(&path[at + mark.size()], path.data() + path.size(), part.number).ptr;
  part.log = path.substr(0, at) + rest;
  return part.number > 0 && part_path(part.log, part.number) == path ? std::optional(part) : std::nullopt;
}

std::string part_path(const std::string& path, int number) {
  const std::string stem = stem_of(path);
  return fmt::format("{}.part{:04}{}", stem, number, path.substr(stem.size()));
}

std::vector<int> existing_parts(const std::string& path) {
  const std::string name = fs::path(path).filename();
  const std::size_t digits_at = stem_of(name).size() + std::string_view(".part").size();
  std::vector<int> numbers;
  for (const fs::path& entry : list_directory(fs::path(path).parent_path() / ".")) {
    const std::string found = entry.filename();
    int number = 0;
    if (found.size() > digits_at) std::from_chars(&found[digits_at], found.data() + found.size(), number);
    if (number > 0 && number < 1000000000 && found == part_path(name, number)) numbers.push_back(number);
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

}  // namespace powermeter
