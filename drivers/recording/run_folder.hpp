#pragma once

// How `run` and the sections of its command reach each other with no daemon: through a folder that `run` makes, and
// names in a variable.
//
//   clock        `clock_identity` of `run`
//   wanted       made by the command, to ask for watts
//   N.L.P.rows   of meter N, which has L lines and a period of P microseconds: a log with no header
//   N.L.P.summed a 1 for each of those lines that the total counts, and a 0 for the others; or `no_total`
//   *.markers    from the command: the edges of its sections, as events
//   *.early      the same as they happen, in case it is killed. A marker with no edge says that its section has
//                too many
//   lock         held by `run`
//
// Times count from the boot.

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "drivers/base/directory.hpp"

namespace powermeter::run_folder {

inline constexpr const char* variable = "POWERMETER_RUN";
inline constexpr std::string_view clock_name = "/clock";
inline constexpr std::string_view wanted_name = "/wanted";
inline constexpr std::string_view rows_suffix = ".rows";
inline constexpr std::string_view summed_suffix = ".summed";
inline constexpr std::string_view no_total = "?";
inline constexpr std::string_view markers_suffix = ".markers";
inline constexpr std::string_view early_markers_suffix = ".early";

/// Equal for processes that have the same time since boot. Another machine may well see the folder.
inline std::string clock_identity() {
  std::error_code error;
  return boot_id() + std::filesystem::read_symlink("/proc/self/ns/time", error).string();
}

}  // namespace powermeter::run_folder
