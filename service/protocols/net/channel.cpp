#include "service/protocols/net/channel.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace powermeter::service {

std::size_t Channel::read(std::span<char> into, Nanos deadline) const {
  for (;;) {
    if (!wait(POLLIN, deadline - boot_time())) throw ConnectionLost("no answer came in time");
    const ssize_t size = ::recv(socket_, into.data(), into.size(), 0);
    if (size >= 0) return static_cast<std::size_t>(size);
    if (errno != EAGAIN && errno != EINTR) throw ConnectionLost(describe_errno("the connection broke"));
  }
}

bool Channel::is_readable(Nanos timeout) const {
  return wait(POLLIN, timeout);
}

void Channel::write(std::string_view bytes, Nanos timeout) const {
  while (!bytes.empty()) {
    if (stop_->raised()) throw Interrupted{};
    const ssize_t size = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (size >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(size));
    } else if (errno != EAGAIN && errno != EINTR) {
      throw ConnectionLost(describe_errno("the connection broke"));
    } else if (!wait(POLLOUT, timeout)) {
      throw ConnectionLost("it takes no data");
    }
  }
}

bool Channel::finish(Nanos timeout) const {
  ::shutdown(socket_, SHUT_WR);
  std::array<char, 4096> discarded{};
  const Nanos deadline = boot_time() + timeout;
  while (boot_time() < deadline && is_readable(deadline - boot_time())) {
    if (read(discarded, deadline) == 0) return true;
  }
  return false;
}

void Channel::reset_on_close(bool resets) const {
  const linger option{resets ? 1 : 0, 0};
  ::setsockopt(socket_, SOL_SOCKET, SO_LINGER, &option, sizeof option);
}

bool Channel::is_delivered() const {
  int unacknowledged = 1;
  return ::ioctl(socket_, SIOCOUTQ, &unacknowledged) == 0 && unacknowledged == 0;
}

bool Channel::wait(short events, Nanos timeout) const {
  const Flag::Woken woken = stop_->wait(socket_, events, timeout);
  if (woken == Flag::Woken::by_flag) throw Interrupted{};
  return woken == Flag::Woken::by_descriptor;
}

}  // namespace powermeter::service
