#include "drivers/stream/link.hpp"

#include <algorithm>
#include <array>

namespace powermeter {

void Link::send(Bytes bytes) {
  port_.write(bytes);
}

void Link::pause(Nanos duration) const {
  if (!stop_.sleep(time_until(now() + duration))) throw Interrupted{};
}

bool Link::discard_until_quiet(Nanos quiet, Nanos limit) {
  const Nanos deadline = clock_.now() + limit;
  for (;;) {
    forget(unread_.size());
    if (!receive(clock_.now() + quiet)) return true;
    if (clock_.now() > deadline) return false;
  }
}

Bytes Link::peek(std::size_t size, Nanos timeout) {
  const Nanos deadline = clock_.now() + timeout;
  while (unread_.size() < size && receive(deadline)) {
  }
  return unread_;
}

std::string Link::read(std::size_t size, Nanos timeout) {
  std::string bytes(as_text(peek(size, timeout)).substr(0, size));
  forget(bytes.size());
  return bytes;
}

std::optional<std::string> Link::read_line(Nanos timeout) {
  constexpr std::size_t longest_line = 4096;
  const Nanos deadline = clock_.now() + timeout;
  std::size_t end = 0;
  while ((end = as_text(unread_).find('\n')) == std::string_view::npos) {
    if (unread_.size() > longest_line || !receive(deadline)) return std::nullopt;
  }
  std::string line(as_text(unread_).substr(0, end));
  forget(end + 1);
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

bool Link::receive(Nanos deadline) {
  std::array<std::uint8_t, 4096> piece{};
  for (;;) {
    const Flag::Woken woken = stop_.wait(port_.fd(), POLLIN, time_until(deadline));
    if (woken == Flag::Woken::by_flag) throw Interrupted{};
    if (woken == Flag::Woken::by_timeout) return false;
    const std::size_t size = port_.read(piece);
    if (size == 0) continue;
    reads_.push_back({size, clock_.now()});
    unread_.insert(unread_.end(), piece.data(), piece.data() + size);
    return true;
  }
}

void Link::forget(std::size_t size) {
  unread_.erase(unread_.begin(), unread_.begin() + static_cast<std::ptrdiff_t>(size));
  for (Read& read : reads_) {
    const std::size_t taken = std::min(size, read.size);
    read.size -= taken;
    size -= taken;
  }
  std::erase_if(reads_, [](const Read& read) { return read.size == 0; });
}

}  // namespace powermeter
