#include "drivers/transport/port.hpp"

#include <unistd.h>

#include <cerrno>

#include "drivers/base/wait.hpp"

namespace powermeter {

std::size_t Port::read(std::span<std::uint8_t> into) const {
  for (;;) {
    const ssize_t size = ::read(fd(), into.data(), into.size());
    if (size > 0) return static_cast<std::size_t>(size);
    if (size == 0 || errno == EIO) throw Error(name_ + " was unplugged or closed");
    if (errno == EAGAIN) return 0;
    if (errno != EINTR) throw_errno("cannot read " + name_);
  }
}

void Port::write(Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t size = write_some(bytes);
    if (size >= 0) {
      bytes = bytes.subspan(static_cast<std::size_t>(size));
    } else if (errno == EAGAIN) {
      pollfd writable{fd(), POLLOUT, 0};
      if (!wait_for_any({&writable, 1}, std::chrono::milliseconds(500))) {
        throw Error(name_ + " accepts no commands; check that the cable carries RTS and CTS");
      }
    } else if (errno != EINTR) {
      throw_errno("cannot write to " + name_);
    }
  }
}

ssize_t Port::write_some(Bytes bytes) {
  return ::write(fd(), bytes.data(), bytes.size());
}

}  // namespace powermeter
