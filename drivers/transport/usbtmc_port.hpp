#pragma once

#include <memory>

#include "drivers/transport/port.hpp"

namespace powermeter {

/// Whether the path is, or leads to, a name such as /dev/usbtmc0.
bool is_usbtmc(const std::string& path);

/// A USB instrument, as a port for lines of SCPI. `device` is open already.
std::unique_ptr<Port> make_usbtmc_port(const std::string& path, UniqueFd device);

}  // namespace powermeter
