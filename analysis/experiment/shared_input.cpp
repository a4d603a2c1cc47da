#include "analysis/experiment/shared_input.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include <powermeter/error.hpp>

#include "drivers/base/temporary.hpp"

namespace powermeter {
namespace {

constexpr std::size_t input_piece_bytes = 65536;

}  // namespace

SharedInput::SharedInput() : file_offset_(::lseek(STDIN_FILENO, 0, SEEK_CUR)) {
  struct stat status {};
  is_stream_ = ::fstat(STDIN_FILENO, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

int SharedInput::begin() {
  if (file_offset_ >= 0) ::lseek(STDIN_FILENO, file_offset_, SEEK_SET);
  if (!is_stream_) return STDIN_FILENO;
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
  reading_end_ = UniqueFd(ends[0]);
  writing_end_ = UniqueFd(ends[1]);
  ::fcntl(ends[1], F_SETFL, O_NONBLOCK);
  stop_.lower();
  feeder_ = std::thread([this] {
    try {
      feed();
    } catch (const Error& error) {
      failure_ = error.what();
    }
    writing_end_.reset();
  });
  return ends[0];
}

std::string SharedInput::end() {
  stop_.raise();
  if (feeder_.joinable()) feeder_.join();
  reading_end_.reset();
  return failure_;
}

void SharedInput::feed() {
  constexpr std::uint64_t most_kept_bytes = 100'000'000'000;
  for (std::uint64_t given = 0; given < kept_bytes_; given += input_piece_bytes) {
    if (!give(read_at(kept_.get(), given, input_piece_bytes, "the copy of standard input"))) return;
  }
  for (std::array<std::uint8_t, input_piece_bytes> piece{};
       !is_at_end_ && stop_.wait(STDIN_FILENO, POLLIN, forever) == Flag::Woken::by_descriptor;) {
    // A pipe of one page is ready for more just when the command has read the copy that `tee` has put there.
    ssize_t shown = 0;
    if (!kept_ && ::fcntl(writing_end_.get(), F_SETPIPE_SZ, 1) > 0) {
      shown = std::max<ssize_t>(::tee(STDIN_FILENO, writing_end_.get(), piece.size(), SPLICE_F_NONBLOCK), 0);
      if (shown > 0 && stop_.wait(writing_end_.get(), POLLOUT, forever) != Flag::Woken::by_descriptor) return;
      ::fcntl(writing_end_.get(), F_SETPIPE_SZ, input_piece_bytes);
    }
    const std::size_t size =
        read_some(STDIN_FILENO, std::span(piece).first(shown > 0 ? static_cast<std::size_t>(shown) : piece.size()),
                  "standard input");
    is_at_end_ = size == 0;
    if (is_at_end_) return;
    if (!kept_) kept_ = nameless_file(temporary_folder());
    const std::string_view bytes = as_text(std::span(piece).first(size));
    if (kept_bytes_ > most_kept_bytes) throw Error("standard input is over the limit of 100 GB");
    if (!write_all(kept_.get(), bytes)) throw_errno("cannot keep standard input in " + temporary_folder());
    kept_bytes_ += size;
    if (shown == 0 && !give(bytes)) return;
  }
}

/// Returns false if the command has ended.
bool SharedInput::give(std::string_view bytes) const {
  while (!bytes.empty()) {
    if (stop_.wait(writing_end_.get(), POLLOUT, forever) != Flag::Woken::by_descriptor) return false;
    const ssize_t size = ::write(writing_end_.get(), bytes.data(), bytes.size());
    if (size < 0 && errno != EAGAIN) throw_errno("cannot pass on standard input");
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  }
  return true;
}

}  // namespace powermeter
