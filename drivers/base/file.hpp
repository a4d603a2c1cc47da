#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace powermeter {

using Bytes = std::span<const std::uint8_t>;

inline Bytes as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline void append_little_endian(std::string& out, std::uint64_t value, std::size_t size) {
  for (std::size_t byte = 0; byte < size; ++byte) out += static_cast<char>(value >> (8 * byte));
}

inline std::uint64_t little_endian(Bytes bytes) {
  std::uint64_t value = 0;
  for (std::size_t byte = 0; byte < bytes.size(); ++byte) value |= std::uint64_t{bytes[byte]} << (8 * byte);
  return value;
}

/// Owns a file descriptor.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd() { reset(); }

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void reset();

 private:
  int fd_ = -1;
};

/// "`what`: reason", for the current errno.
std::string describe_errno(std::string_view what);

/// Throws `Error` with `describe_errno(what)`.
[[noreturn]] void throw_errno(std::string_view what);

/// Opens a file that the user named as input. Throws `InputError`.
UniqueFd open_input(const std::string& path);

/// Opens for writing with these extra open(2) flags, creating the file if need be. Throws `Error`.
UniqueFd open_output(const std::string& path, int flags);

/// Reads what is there, up to the size of `into`; 0 at the end.
std::size_t read_some(int fd, std::span<std::uint8_t> into, std::string_view name);

/// Reads a whole file. Throws `InputError` if it cannot, or if it is larger than `limit_bytes`.
std::string read_file(const std::string& path, std::size_t limit_bytes);

/// Writes everything, waiting as long as it takes. Returns false with errno set on failure.
[[nodiscard]] bool write_all(int fd, std::string_view data);

/// fdatasync, except that what cannot be synced, such as a pipe, succeeds. Returns false with errno set on failure.
[[nodiscard]] bool sync_data(int fd);

bool is_regular_file(int fd);
std::uint64_t file_size(int fd);

/// Reads up to `size` bytes at `offset`.
std::string read_at(int fd, std::uint64_t offset, std::size_t size, std::string_view name);

/// Replaces a file in one step, so that a crash leaves the old one or the new. With `keep_previous`, the old one
/// stays as PATH.previous. A link is followed, and missing directories are made. Throws `Error`.
void replace_file(const std::string& path, std::string_view content, bool keep_previous);

/// It names a regular file or none, and not a stream that may be redirected to one, such as "-" or /dev/stdout.
bool is_plain_file_path(const std::string& path);

/// A plain file is replaced in one step, and anything else is written to. Throws `Error`.
void write_whole(const std::string& path, std::string_view content);

}  // namespace powermeter
