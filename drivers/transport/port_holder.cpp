#include "drivers/transport/port_holder.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include <fmt/core.h>

#include "drivers/base/directory.hpp"

namespace powermeter {
namespace {

namespace fs = std::filesystem;

std::vector<int> process_ids() {
  std::vector<int> pids;
  for (const fs::path& entry : list_directory("/proc")) {
    const std::string name = entry.filename();
    int pid = 0;
    if (std::from_chars(name.data(), name.data() + name.size(), pid).ec == std::errc()) pids.push_back(pid);
  }
  return pids;
}

Process process(int pid) {
  return {pid, first_line_of(fmt::format("/proc/{}/comm", pid))};
}

std::optional<Process> find_locker(const struct stat& port) {
  const std::string wanted = fmt::format("{:02x}:{:02x}:{}", major(port.st_dev), minor(port.st_dev), port.st_ino);
  std::ifstream locks("/proc/locks");
  for (std::string line; std::getline(locks, line);) {
    std::istringstream fields(line);
    std::string skipped;
    std::string file;
    int pid = 0;
    fields >> skipped >> skipped >> skipped >> skipped >> pid >> file;
    if (file == wanted && pid > 0 && pid != ::getpid()) return process(pid);
  }
  return std::nullopt;
}

std::optional<Process> find_opener(const fs::path& device) {
  for (const int pid : process_ids()) {
    if (pid == ::getpid()) continue;
    for (const fs::path& descriptor : list_directory(fmt::format("/proc/{}/fd", pid))) {
      // Reading the link, unlike following it, cannot hang on another process's dead network mount.
      std::error_code gone;
      if (fs::read_symlink(descriptor, gone) == device) return process(pid);
    }
  }
  return std::nullopt;
}

}  // namespace

std::string Process::describe() const {
  return fmt::format("{} (process {})", name.empty() ? "a hidden program" : name, pid);
}

std::vector<std::string> Process::arguments() const {
  std::ifstream command_line(fmt::format("/proc/{}/cmdline", pid));
  std::vector<std::string> words;
  for (std::string word; std::getline(command_line, word, '\0');) words.push_back(word);
  return words;
}

bool Process::is_daemon() const {
  const std::vector<std::string> words = arguments();
  return words.size() > 1 && words[0].ends_with("powermeter") && words[1] == "serve";
}

std::optional<Process> find_holder(const std::string& path) {
  std::error_code error;
  const fs::path device = fs::canonical(path, error);
  struct stat port {};
  if (error || ::stat(device.c_str(), &port) != 0) return std::nullopt;
  if (auto locker = find_locker(port)) return locker;
  return find_opener(device);
}

std::vector<Process> find_processes(std::string_view name) {
  std::vector<Process> found;
  for (const int pid : process_ids()) {
    if (Process any = process(pid); any.name == name) found.push_back(std::move(any));
  }
  return found;
}

bool is_login_terminal(const std::string& path) {
  struct stat port {};
  if (::stat(path.c_str(), &port) != 0 || !S_ISCHR(port.st_mode)) return false;
  for (const int pid : process_ids()) {
    const std::string line = first_line_of(fmt::format("/proc/{}/stat", pid));
    std::istringstream fields(line.substr(line.rfind(')') + 1));
    std::string skipped;
    dev_t terminal = 0;
    fields >> skipped >> skipped >> skipped >> skipped >> terminal;
    if (terminal == port.st_rdev) return true;
  }
  return false;
}

}  // namespace powermeter
