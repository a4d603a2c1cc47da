#pragma once

// A finished log as an ordinary zstd file that can be read from the middle: it has many small frames, and at its end a
// list of them, which other programs skip. docs/formats.md has the layout.

#include <cstdint>
#include <string>
#include <vector>

#include "drivers/base/file.hpp"
#include "drivers/base/time_span.hpp"

namespace powermeter::service {

/// Where a frame ends.
struct FrameEnd {
  Time last_row;
  std::uint64_t in_file = 0;
  std::uint64_t in_text = 0;
};

/// Small enough to unpack in a fraction of a millisecond, and large enough to compress well.
inline constexpr std::size_t frame_text_bytes = std::size_t{256} << 10U;

/// Ends the name of a file that is still being packed.
inline constexpr std::string_view unfinished_suffix = ".unfinished";

/// Writes PATH.unfinished, which is removed at the end unless it has been renamed. Throws `Error`.
class PackedLogWriter {
 public:
  explicit PackedLogWriter(const std::string& path);
  PackedLogWriter(const PackedLogWriter&) = delete;
  PackedLogWriter& operator=(const PackedLogWriter&) = delete;
  ~PackedLogWriter();

  /// `last_row` is no earlier than any row in the text.
  void add_frame(std::string_view text, Time last_row);

  /// Once it returns, the whole file is on the disk.
  void finish();

 private:
  void write(std::string_view bytes);

  std::string path_;
  UniqueFd file_;
  FrameEnd end_;
  std::string list_;
};

/// Empty unless the file is whole, and was written by `PackedLogWriter`.
std::vector<FrameEnd> read_frame_list(int fd, const std::string& path);

/// A frame that fails its checksum gives one line of junk, of the right length.
std::string unpack_frame(int fd, const std::string& path, const FrameEnd& before, const FrameEnd& end);

}  // namespace powermeter::service
