#pragma once

#include <sys/eventfd.h>

#include "drivers/transport/port.hpp"

namespace powermeter {

/// Sensors in this machine have no port. A write to this one only wakes whoever reads them.
class HostPort final : public Port {
 public:
  HostPort() : Port("this machine"), event_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (event_.get() < 0) throw_errno("cannot make an eventfd");
  }

  [[nodiscard]] int fd() const override { return event_.get(); }

 private:
  ssize_t write_some(Bytes bytes) override { return ::eventfd_write(fd(), 1) == 0 ? std::ssize(bytes) : -1; }

  UniqueFd event_;
};

}  // namespace powermeter
