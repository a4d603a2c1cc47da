#include "drivers/recording/input_stream.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

namespace powermeter {

InputStream::InputStream(const std::string& path)
    : InputStream(path == "-" ? UniqueFd(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) : open_input(path),
                  path == "-" ? "standard input" : path) {}

InputStream::InputStream(UniqueFd fd, std::string name)
    : fd_(std::move(fd)), name_(std::move(name)), is_regular_(is_regular_file(fd_.get())) {
  if (!fd_) throw_errno("cannot read " + name_);
}

InputStream::InputStream(std::function<std::string()> next_piece, std::string name)
    : next_piece_(std::move(next_piece)), name_(std::move(name)), is_regular_(false) {}

Bytes InputStream::peek(std::size_t size, Nanos timeout) {
  while (buffer_.size() - start_ < size && wait(timeout) && fill()) {
  }
  return Bytes(buffer_).subspan(start_);
}

/// Returns false at the end.
bool InputStream::fill() {
  constexpr std::size_t piece = 65536;
  buffer_.erase(buffer_.begin(), buffer_.begin() + static_cast<std::ptrdiff_t>(std::exchange(start_, 0)));
  const std::size_t used = buffer_.size();
  if (next_piece_) {
    const std::string bytes = next_piece_();
    buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
  } else {
    buffer_.resize(used + piece);
    buffer_.resize(used + read_some(fd_.get(), std::span(buffer_).subspan(used), name_));
  }
  return buffer_.size() > used;
}

void InputStream::skip(std::size_t size) {
  start_ += size;
  offset_ += size;
}

std::size_t InputStream::read(std::span<std::uint8_t> into) {
  if (next_piece_) peek(1);
  std::size_t size = std::min(into.size(), buffer_.size() - start_);
  std::copy_n(buffer_.data() + start_, size, into.begin());
  start_ += size;
  if (size == 0 && fd_ && wait(forever)) size = read_some(fd_.get(), into, name_);
  offset_ += size;
  return size;
}

bool InputStream::is_dry() const {
  pollfd readable{fd_.get(), POLLIN, 0};
  return !is_regular_ && start_ == buffer_.size() && !wait_for_any({&readable, 1}, Nanos(0));
}

bool InputStream::wait(Nanos timeout) const {
  const bool has_data =
      is_regular_ || next_piece_ || stop_.wait(fd_.get(), POLLIN, timeout) == Flag::Woken::by_descriptor;
  if (stop_.raised()) throw Interrupted{};
  return has_data;
}

}  // namespace powermeter
