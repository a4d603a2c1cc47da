#pragma once

#include <span>
#include <string>
#include <string_view>

#include "drivers/stream/device.hpp"

namespace powermeter {

std::span<const Device> devices();

/// Throws `InputError`, listing the names that exist.
const Device& find_device(std::string_view name);

/// Such as "ardupower, lmg450".
std::string device_names();

/// For any text, also one that names no device.
Reach reach_of(std::string_view name);

inline bool is_host_device(std::string_view name) {
  return is_own_estimate(reach_of(name));
}

}  // namespace powermeter
