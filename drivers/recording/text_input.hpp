#pragma once

#include <memory>
#include <optional>
#include <string>

#include "drivers/base/text_decoder.hpp"
#include "drivers/recording/compression.hpp"
#include "drivers/recording/input_stream.hpp"

namespace powermeter {

/// The lines of a long text file: plain, gzip or zstd; with LF, CR LF or CR; given in UTF-8. Throws `InputError`.
class TextInput {
 public:
  explicit TextInput(std::unique_ptr<InputStream> stream);

  [[nodiscard]] const std::string& name() const { return stream_->name(); }
  [[nodiscard]] std::uint64_t bytes_read() const { return stream_->offset(); }

  /// The next whole lines, each ending in LF. Empty at the end. They last until the next call.
  std::string_view next_lines();

  /// At the end: what followed the last line end.
  [[nodiscard]] std::string_view unended_line() const { return text_; }

  /// At the end: whether the file shows that its writing was cut short.
  [[nodiscard]] bool is_cut_short() const { return is_in_member_ || stream_->offset() < file_bytes_; }

 private:
  bool read_stored(std::string& out);
  bool read_unpacked(std::string& out);
  bool read_text();

  std::unique_ptr<InputStream> stream_;
  std::uint64_t file_bytes_ = 0;
  std::optional<std::uint64_t> intact_bytes_;
  std::unique_ptr<Decompressor> decompressor_;
  std::string packed_;
  std::string_view unread_packed_;
  bool is_in_member_ = false;
  std::optional<TextDecoder> decoder_;  // None for UTF-8.
  bool has_cr_line_ends_ = false;
  std::string text_;
  std::size_t handed_out_ = 0;
};

}  // namespace powermeter
