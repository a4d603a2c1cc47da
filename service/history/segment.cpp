#include "service/history/segment.hpp"

#include <fcntl.h>

#include <cerrno>
#include <charconv>
#include <ctime>

#include <fmt/core.h>

#include "drivers/recording/csv_formatter.hpp"

namespace powermeter::service {
namespace {

constexpr std::size_t read_bytes = 32768;  // More than any row.

}  // namespace

std::string Segment::name_for(Time first) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(first);
  const std::time_t seconds = whole.time_since_epoch().count();
  std::tm utc{};
  ::gmtime_r(&seconds, &utc);
  return fmt::format("{:04}{:02}{:02}T{:02}{:02}{:02}.{:06}Z.csv", utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday,
                     utc.tm_hour, utc.tm_min, utc.tm_sec, (first - whole).count());
}

std::optional<Time> Segment::time_in(std::string_view name) {
  if (name.size() != name_for({}).size()) return std::nullopt;
  const auto field = [&](std::size_t at, std::size_t digits) {
    int number = 0;
    std::from_chars(&name[at], &name[at + digits], number);
    return number;
  };
  using namespace std::chrono;
  const Time time = sys_days(year(field(0, 4)) / field(4, 2) / field(6, 2)) + hours(field(9, 2)) +
                    minutes(field(11, 2)) + seconds(field(13, 2)) + microseconds(field(16, 6));
  return name == name_for(time) ? std::optional(time) : std::nullopt;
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
  const bool is_ours = read_at(file_.get(), 0, header.size(), segment_.log) == header;
  offset_ = header.size();
  if (!is_ours) file_.reset();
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
