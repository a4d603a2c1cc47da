#pragma once

#include <memory>
#include <string>

#include "drivers/transport/port.hpp"

namespace powermeter {

/// Locks a serial port or a pseudo-terminal, and makes it fully raw. `path` may be a link.
std::unique_ptr<Port> open_terminal_port(const std::string& path, const PortSettings& settings);

/// How to get access to a port that refuses it.
std::string permission_advice(const std::string& path);

/// Throws `InputError` unless a port can be set to this rate.
void check_baud(int baud);

/// The rate that a terminal is set to, or 0 if it is not a standard one.
int terminal_baud(int fd);
void set_terminal_baud(int fd, int baud);

}  // namespace powermeter
