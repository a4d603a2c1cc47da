#pragma once

#include <optional>
#include <string>
#include <vector>

namespace powermeter {

struct Process {
  int pid = 0;
  std::string name;

  [[nodiscard]] std::string describe() const;
  [[nodiscard]] std::vector<std::string> arguments() const;

  /// Whether it is `powermeter serve`.
  [[nodiscard]] bool is_daemon() const;
};

/// Another process that has the port locked or, failing that, open. Only root sees what other users have open.
std::optional<Process> find_holder(const std::string& path);

std::vector<Process> find_processes(std::string_view name);

/// Whether the port is the controlling terminal of some process: a login, not a meter.
bool is_login_terminal(const std::string& path);

}  // namespace powermeter
