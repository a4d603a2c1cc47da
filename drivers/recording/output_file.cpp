#include "drivers/recording/output_file.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <limits>

namespace powermeter {
namespace {

// Bounds what one damaged byte can take with it, and what --append may have to write again.
constexpr std::size_t largest_member_text_bytes = std::size_t{4} << 20U;

}  // namespace

OutputFile::OutputFile(UniqueFd fd, std::string name, Compression compression)
    : fd_(std::move(fd)),
      name_(std::move(name)),
      is_regular_(is_regular_file(fd_.get())),
      is_pipe_(::fcntl(fd_.get(), F_GETPIPE_SZ) > 0),
      size_(is_regular_ ? file_size(fd_.get()) : 0),
      compressor_(make_compressor(compression)) {}

void OutputFile::write(std::string_view rows) {
  if (rows.empty()) return;
  if (compressor_) {
    write_compressed(rows);
    return;
  }
  // Standard output may be shared with other writers, so ask where this write begins.
  const std::uint64_t before = is_regular_ ? file_size(fd_.get()) : size_;
  if (!write_all(fd_.get(), rows)) undo_and_fail(before, {});
  size_ = std::max(size_, before) + rows.size();
}

void OutputFile::write_compressed(std::string_view rows) {
  bytes_.clear();
  compressor_->compress(rows, bytes_);
  const std::string ending = compressor_->ending();
  bytes_ += ending;
  const std::uint64_t offset = size_ - ending_.size();
  // Beyond the end of a file that somebody has just truncated, zeros would hide the loss.
  if (is_regular_) ::lseek(fd_.get(), static_cast<off_t>(std::min(offset, file_size(fd_.get()))), SEEK_SET);
  if (!write_all(fd_.get(), bytes_)) undo_and_fail(offset, ending_);
  size_ = offset + bytes_.size();
  ending_ = ending;

  member_text_bytes_ += rows.size();
  if (member_text_bytes_ >= largest_member_text_bytes || !is_regular_) {
    compressor_->restart();
    ending_.clear();
    member_text_bytes_ = 0;
  }
}

void OutputFile::undo_and_fail(std::uint64_t offset, std::string_view restored) {
  const bool is_closed = errno == EPIPE;
  std::string message = describe_errno("cannot write " + name_);
  if (is_closed) throw OutputClosed(message);
  if (is_regular_) {
    const bool is_whole = ::ftruncate(fd_.get(), static_cast<off_t>(offset + restored.size())) == 0 &&
                          ::lseek(fd_.get(), static_cast<off_t>(offset), SEEK_SET) >= 0 &&
                          write_all(fd_.get(), restored);
    message += is_whole ? "; it ends with a whole row" : "; its last row may be torn";
  }
  throw Error(message);
}

std::size_t OutputFile::safe_write_size() const {
  if (!is_pipe_) return std::numeric_limits<std::size_t>::max();
  // A pipe takes up to PIPE_BUF bytes whole or not at all, and an empty one takes all that it can hold.
  int waiting = 1;
  ::ioctl(fd_.get(), FIONREAD, &waiting);
  return waiting == 0 ? static_cast<std::size_t>(::fcntl(fd_.get(), F_GETPIPE_SZ)) : PIPE_BUF;
}

}  // namespace powermeter
