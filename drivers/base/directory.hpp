#pragma once

#include <filesystem>
#include <string>
#include <vector>

// For /proc and /sys above all, where entries vanish while they are read: what cannot be read is empty.

namespace powermeter {

/// The entries, sorted.
std::vector<std::filesystem::path> list_directory(const std::filesystem::path& directory);

std::string first_line_of(const std::filesystem::path& file);

/// It changes each time the machine starts.
std::string boot_id();

/// "/", unless tests point at a made-up /sys.
std::filesystem::path system_root();

/// `otherwise` if it is empty or not set.
std::string environment_variable(const char* name, const char* otherwise = "");

}  // namespace powermeter
