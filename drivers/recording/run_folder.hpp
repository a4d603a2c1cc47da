#pragma once

// How `run` and the sections of its command reach each other with no daemon: through a folder that `run` makes, and
// names in a variable. The library may be of another release than the program, so this layout must stay.
//
//   clock        `clock_identity` of `run`
//   wanted       made by the command, to ask for watts
//   N.power      of each meter: its period as a `PowerRecord`'s time, then a record for each row that lacks no value
//   *.markers    from the command: the edges of its sections, as events
//
// Times are microseconds since boot.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "drivers/transport/directory.hpp"

namespace powermeter::run_folder {

inline constexpr const char* variable = "POWERMETER_RUN";
inline constexpr std::string_view clock_name = "/clock";
inline constexpr std::string_view wanted_name = "/wanted";
inline constexpr std::string_view power_suffix = ".power";
inline constexpr std::string_view markers_suffix = ".markers";

struct PowerRecord {
  std::int64_t microseconds = 0;
  double watts = 0;
};

/// Equal for processes that have the same time since boot. Another machine may well see the folder.
inline std::string clock_identity() {
  std::error_code error;
  return boot_id() + std::filesystem::read_symlink("/proc/self/ns/time", error).string();
}

}  // namespace powermeter::run_folder
