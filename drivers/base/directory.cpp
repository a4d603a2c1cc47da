#include "drivers/base/directory.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace powermeter {

std::vector<std::filesystem::path> list_directory(const std::filesystem::path& directory) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::sort(entries.begin(), entries.end());
  return entries;
}

std::string first_line_of(const std::filesystem::path& file) {
  std::ifstream stream(file);
  std::string line;
  std::getline(stream, line);
  return line;
}

std::filesystem::path system_root() {
  return environment_variable("POWERMETER_SYSTEM_ROOT", "/");
}

std::string boot_id() {
  return first_line_of("/proc/sys/kernel/random/boot_id");
}

std::string environment_variable(const char* name, const char* otherwise) {
  const char* const value = ::secure_getenv(name);
  return value != nullptr && *value != 0 ? value : otherwise;
}

}  // namespace powermeter
