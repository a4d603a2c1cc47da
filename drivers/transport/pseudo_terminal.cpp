#include "drivers/transport/pseudo_terminal.hpp"

#include <fcntl.h>

#include <array>
#include <cstdlib>

#include "drivers/transport/terminal_port.hpp"

namespace powermeter {

PseudoTerminal PseudoTerminal::create(int baud) {
  UniqueFd master(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  std::array<char, 64> path{};
  if (!master || ::grantpt(master.get()) != 0 || ::unlockpt(master.get()) != 0 ||
      ::ptsname_r(master.get(), path.data(), path.size()) != 0) {
    throw_errno("cannot create a pseudo-terminal");
  }
  // POLLHUP is only reported once the other end has been open.
  const UniqueFd slave(::open(path.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  set_terminal_baud(slave.get(), baud);
  return {std::move(master), path.data()};
}

}  // namespace powermeter
