#pragma once

#include <string>

#include "drivers/base/file.hpp"

namespace powermeter {

/// The meter's end of a pseudo-terminal. It reports POLLHUP whenever nobody has `path` open.
struct PseudoTerminal {
  UniqueFd master;  ///< Non-blocking.
  std::string path;

  /// Raw and at `baud` from the start, so that even `cat` gets the bytes unchanged.
  static PseudoTerminal create(int baud);
};

}  // namespace powermeter
