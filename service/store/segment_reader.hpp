#pragma once

#include "drivers/recording/row_parser.hpp"
#include "service/store/packed_log.hpp"
#include "service/store/segment.hpp"

namespace powermeter::service {

/// The text of a stored log in any form. Throws `Error`.
class SegmentText {
 public:
  explicit SegmentText(const StoredLog& log);

  /// False if the file is gone, or was compressed by another program.
  explicit operator bool() const { return file_ && (is_plain_ || !frames_.empty()); }
  [[nodiscard]] std::uint64_t size() const { return is_plain_ ? file_size(file_.get()) : frames_.back().in_text; }

  /// At most `size` bytes. With fewer, they hold a line end, or the text ends.
  std::string read(std::uint64_t offset, std::size_t size);

  /// Where a row begins that has no row later than `time` before it. The rows begin at `first`.
  [[nodiscard]] std::uint64_t offset_before(Time time, std::uint64_t first) const;

 private:
  std::string path_;
  UniqueFd file_;
  bool is_plain_;
  std::vector<FrameEnd> frames_;
  std::string frame_;
  std::uint64_t frame_offset_ = 0;
};

/// Reads the whole rows of a segment, as far as they are written.
class SegmentReader {
 public:
  /// Gives the rows later than `after`, and none that begins before byte `skipped`.
  SegmentReader(const Segment& segment, Time after, std::uint64_t skipped = 0);

  [[nodiscard]] bool is_gone() const { return !text_; }

  /// Null unless the rows are means.
  [[nodiscard]] const StatedColumns* stated() const { return stated_ ? &*stated_ : nullptr; }
  [[nodiscard]] std::size_t width() const { return stated_ ? stated_->width() : segment_.schema->width(); }

  /// Replaces `out`. Returns false at the end, which a file that is gone has at once. Throws `Error`.
  bool read(Rows& out);

  /// Whether something that is no row lay just before them.
  [[nodiscard]] bool has_skipped_damage() const { return has_skipped_damage_; }

 private:
  [[nodiscard]] bool is_in_order(Time time, std::uint64_t row_end);

  Segment segment_;
  std::optional<StatedColumns> stated_;
  RowParser parser_;
  SegmentText text_;
  std::uint64_t offset_;
  Time after_;
  bool has_given_ = false;
  bool has_skipped_damage_ = false;
};

}  // namespace powermeter::service
