#pragma once

#include <memory>
#include <optional>
#include <string>

#include "drivers/recording/compression.hpp"
#include "drivers/recording/input_stream.hpp"

namespace powermeter {

/// The lines of a long text file: plain, gzip or zstd; in bytes or UTF-16; with LF, CR LF or CR. Throws `InputError`.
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
  enum class Encoding { bytes, bytes_with_cr, utf16_little, utf16_big };

  bool read_stored(std::string& out);
  bool read_unpacked(std::string& out);
  bool read_text();
  void choose_encoding();
  void convert_utf16(bool is_last);

  std::unique_ptr<InputStream> stream_;
  std::uint64_t file_bytes_ = 0;
  std::optional<std::uint64_t> sound_bytes_;
  std::unique_ptr<Decompressor> decompressor_;
  std::string packed_;
  std::string_view unread_packed_;
  bool is_in_member_ = false;
  Encoding encoding_ = Encoding::bytes;
  std::string undecoded_;
  std::string text_;
  std::size_t handed_out_ = 0;
};

}  // namespace powermeter
