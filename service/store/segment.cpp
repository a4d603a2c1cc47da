#include "service/store/segment.hpp"

#include <date/date.h>
#include <fcntl.h>

#include <cerrno>
#include <filesystem>

#include "analysis/logs/time_spec.hpp"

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

void Segment::measure_files() {
  other_bytes = 0;
  for (const std::string& path : {index(), events()}) {
    std::error_code error;
    const std::uint64_t size = std::filesystem::file_size(path, error);
    other_bytes += error ? 0 : size;
  }
}

SegmentReader::SegmentReader(const Segment& segment, Time after, std::uint64_t skipped)
    : segment_(segment),
      parser_(segment.schema->width()),
      file_(open_if_there(segment.log)),
      offset_(segment.header_bytes),
      after_(after) {
  if (!file_) return;
  if (skipped > offset_) offset_ = skipped + read_at(file_.get(), skipped, read_bytes, segment.log).find('\n') + 1;
  if (after >= segment.first) offset_ = offset_before(after, file_.get(), offset_, segment.log);
}

/// One wrong digit in a time must not hide the rows up to then, so a leap is held against the row that follows.
bool SegmentReader::is_in_order(Time time, std::uint64_t row_end) const {
  if (time <= after_) return !has_given_;
  if (time - after_ < 2 * segment_.schema->period()) return true;
  if (time > segment_.last && after_ < segment_.last) return false;
  const std::string text = read_at(file_.get(), row_end, read_bytes, segment_.log);
  std::string_view rest(text.data(), text.rfind('\n') + 1);
  Rows next;
  return rest.empty() || !parser_.take(rest, Time::min(), next) || next.times.back() > time ||
         next.times.back() < segment_.first || (has_given_ && next.times.back() <= after_);
}

bool SegmentReader::read(Rows& out) {
  out.clear();
  has_skipped_damage_ = false;
  while (file_ && out.size() == 0) {
    const std::string piece = read_at(file_.get(), offset_, read_bytes, segment_.log);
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
        out.values.resize(rows * segment_.schema->width());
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
