#include "service/history/segment.hpp"

#include <date/date.h>
#include <fcntl.h>

#include <cerrno>

#include "analysis/logs/time_spec.hpp"
#include "drivers/core/text.hpp"
#include "drivers/recording/csv_formatter.hpp"

namespace powermeter::service {
namespace {

constexpr std::size_t read_bytes = 32768;  // More than any row.

}  // namespace

std::string Segment::name_for(Time first) {
  return date::format("%Y%m%dT%H%M%SZ.csv", first);
}

std::optional<Time> Segment::time_in(std::string_view name) {
  const std::optional<Time> time = parse_date(name.substr(0, name.rfind('.')), TimeZone::named("UTC"));
  return time && name == name_for(*time) ? time : std::nullopt;
}

UniqueFd open_if_there(const std::string& path) {
  UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno != ENOENT) throw_errno("cannot read " + path);
  return file;
}

SegmentReader::SegmentReader(const Segment& segment, std::uint64_t offset, Time after)
    : segment_(segment), file_(open_if_there(segment.log)), offset_(offset), after_(after) {
  if (offset_ == 0 && file_) skip_header();
}

void SegmentReader::skip_header() {
  const std::string header = CsvFormatter(segment_.layout->setup, {.from_values = true}).header();
  // Under any other header, the cells may not mean what the events say.
  offset_ = match_header(read_at(file_.get(), 0, header.size(), segment_.log), header).value_or(0);
  if (offset_ == 0) file_.reset();
}

/// One wrong digit in a time must not hide the rows up to then, so a leap is held against the row that follows.
bool SegmentReader::is_in_order(Time time, std::uint64_t row_end) const {
  if (time <= after_) return !has_given_;
  if (time - after_ < 2 * segment_.layout->period) return true;
  if (time > segment_.last && after_ < segment_.last) return false;
  const std::string text = read_at(file_.get(), row_end, read_bytes, segment_.log);
  Rows next;
  return !segment_.layout->parse_row(std::string_view(text).substr(0, text.find('\n')), next) ||
         next.times.back() > time || next.times.back() < segment_.first || (has_given_ && next.times.back() <= after_);
}

bool SegmentReader::read(Rows& out) {
  out.clear();
  row_ends_.clear();
  has_skipped_damage_ = false;
  while (file_ && out.size() == 0) {
    const std::string piece = read_at(file_.get(), offset_, read_bytes, segment_.log);
    std::string_view text(piece.data(), piece.rfind('\n') + 1);
    if (text.empty() && piece.size() < read_bytes) break;
    if (text.empty()) text = piece;
    while (!text.empty()) {
      const std::string_view row = text.substr(0, text.find('\n'));
      const std::size_t rows = out.size();
      const std::size_t size = std::min(row.size() + 1, text.size());
      const bool is_row = segment_.layout->parse_row(row, out) && is_in_order(out.times.back(), offset_ + size);
      const bool is_next = is_row && out.times.back() > after_;
      if (!is_next) {
        out.times.resize(rows);
        out.values.resize(rows * segment_.layout->width());
        if (rows > 0) break;
        has_skipped_damage_ = !is_row;
      }
      text.remove_prefix(size);
      offset_ += size;
      if (!is_next) continue;
      after_ = out.times.back();
      has_given_ = true;
      row_ends_.push_back(offset_);
    }
  }
  return out.size() > 0;
}

}  // namespace powermeter::service
