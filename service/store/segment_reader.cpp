#include "service/store/segment_reader.hpp"

#include <algorithm>

namespace powermeter::service {
namespace {

constexpr std::size_t read_bytes = 32768;  // More than any row.

}  // namespace

SegmentText::SegmentText(const StoredLog& log)
    : path_(log.path), file_(open_if_there(path_)), is_plain_(log.form == StoredLog::Form::plain) {
  if (file_ && !is_plain_) frames_ = read_frame_list(file_.get(), path_);
}

std::string SegmentText::read(std::uint64_t offset, std::size_t size) {
  if (is_plain_) return read_at(file_.get(), offset, size, path_);
  std::string text;
  for (; text.size() < size && offset < this->size() && text.find('\n') == std::string::npos;
       offset = frame_offset_ + frame_.size()) {
    if (offset < frame_offset_ || offset >= frame_offset_ + frame_.size()) {
      const auto end = std::partition_point(frames_.begin(), frames_.end(),
                                            [&](const FrameEnd& any) { return any.in_text <= offset; });
      const FrameEnd before = end == frames_.begin() ? FrameEnd{} : *(end - 1);
      frame_ = unpack_frame(file_.get(), path_, before, *end);
      frame_offset_ = before.in_text;
    }
    text.append(frame_, offset - frame_offset_, size - text.size());
  }
  return text;
}

std::uint64_t SegmentText::offset_before(Time time, std::uint64_t first) const {
  if (is_plain_) return powermeter::offset_before(time, file_.get(), first, path_);
  const auto end =
      std::partition_point(frames_.begin(), frames_.end(), [&](const FrameEnd& any) { return any.last_row <= time; });
  return end == frames_.begin() ? first : (end - 1)->in_text;
}

SegmentReader::SegmentReader(const Segment& segment, Time after, std::uint64_t skipped)
    : segment_(segment),
      stated_(segment.is_means() ? std::optional(StatedColumns::of_means(segment.schema->columns)) : std::nullopt),
      parser_(width()),
      text_(segment),
      offset_(segment.header_bytes),
      after_(after) {
  if (!text_) return;
  if (skipped > offset_) offset_ = skipped + text_.read(skipped, read_bytes).find('\n') + 1;
  if (after >= segment.first) offset_ = text_.offset_before(after, offset_);
}

/// One wrong digit in a time must not hide the rows up to then, so a leap is held against the row that follows.
bool SegmentReader::is_in_order(Time time, std::uint64_t row_end) {
  if (time <= after_) return !has_given_;
  if (time - after_ < 2 * segment_.period()) return true;
  if (time > segment_.last && after_ < segment_.last) return false;
  const std::string text = text_.read(row_end, read_bytes);
  std::string_view rest(text.data(), text.rfind('\n') + 1);
  Rows next;
  return rest.empty() || !parser_.take(rest, Time::min(), next) || next.times.back() > time ||
         next.times.back() < segment_.first || (has_given_ && next.times.back() <= after_);
}

bool SegmentReader::read(Rows& out) {
  out.clear();
  has_skipped_damage_ = false;
  const std::size_t width = this->width();
  while (text_ && out.size() == 0) {
    const std::string piece = text_.read(offset_, read_bytes);
    std::string_view text(piece.data(), piece.rfind('\n') + 1);
    if (text.empty() && piece.size() < read_bytes) break;
    if (text.empty()) offset_ += piece.size();
    while (!text.empty()) {
      const std::size_t rows = out.size();
      std::string_view rest = text;
      const bool is_parsed = parser_.take(rest, Time::min(), out);
      const std::size_t size = is_parsed ? text.size() - rest.size() : text.find('\n') + 1;
      const bool is_row = is_parsed && is_in_order(out.times.back(), offset_ + size);
      if (is_row && out.times.back() > after_) {
        after_ = out.times.back();
        has_given_ = true;
      } else {
        out.times.resize(rows);
        out.values.resize(rows * width);
        if (rows > 0) break;
        has_skipped_damage_ = !is_row;
      }
      text.remove_prefix(size);
      offset_ += size;
    }
  }
  return out.size() > 0;
}

}  // namespace powermeter::service
