#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <powermeter/error.hpp>

#include "drivers/base/file.hpp"
#include "drivers/recording/compression.hpp"

namespace powermeter {

/// The other end of a pipe went away, as `head` does.
class OutputClosed : public Error {
 public:
  explicit OutputClosed(const std::string& message) : Error(message, "output_closed") {}
};

/// Takes text in whole rows, and leaves only whole rows behind, even when a write fails.
///
/// A compressed file is complete after every write: each write ends the member, and the next overwrites that ending.
/// So standard tools can read it after a crash, at no cost in compression.
class OutputFile {
 public:
  /// Writes from the descriptor's position on.
  OutputFile(UniqueFd fd, std::string name, Compression compression);

  void write(std::string_view rows);

  /// The most that the next write can take without the risk of blocking halfway through a row.
  [[nodiscard]] std::size_t safe_write_size() const;

  /// As stored, unless somebody has truncated it.
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] int fd() const { return fd_.get(); }

 private:
  void write_compressed(std::string_view rows);
  [[noreturn]] void undo_and_fail(std::uint64_t offset, std::string_view restored);

  UniqueFd fd_;
  std::string name_;
  bool is_regular_;
  bool is_pipe_;
  std::uint64_t size_ = 0;
  std::unique_ptr<Compressor> compressor_;
  std::string ending_;  // The last bytes of the file, while its member can go on.
  std::string bytes_;
  std::size_t member_text_bytes_ = 0;
};

}  // namespace powermeter
