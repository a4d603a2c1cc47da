#include "service/history/segment_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "drivers/core/text.hpp"
#include "drivers/recording/log_tail.hpp"

namespace powermeter::service {
namespace {

constexpr std::string_view follows_member = R"(,"follows":)";

/// The row before the segment's first, as its `start` event has it.
std::optional<Time> follows_in(std::string_view start, Time first) {
  const std::size_t at = start.rfind(follows_member);
  if (at == std::string_view::npos) return std::nullopt;
  start.remove_prefix(at + follows_member.size());
  const double seconds = parse_number(start.substr(0, start.find_first_of(",}"))).value_or(0);
  if (seconds <= 0 || seconds >= seconds_between({}, first)) return std::nullopt;
  return Time(std::chrono::microseconds(std::llround(seconds * 1e6)));
}

void count_note(const Note& note, Totals& totals) {
  count_loss(note.event, totals);
  totals.clipped += note.clipped;
}

/// `totals.frames` are the rows of the log.
std::string summary_of(Time last, Totals totals, const std::string& error) {
  const std::uint64_t rows = std::exchange(totals.frames, totals.frames + totals.rows_dropped);
  return format_summary(last, totals, rows, {}, error);
}

std::uint64_t bytes_of(const Segment& segment) {
  std::uint64_t bytes = 0;
  for (const std::string& path : segment.files()) {
    std::error_code error;
    const std::uint64_t size = std::filesystem::file_size(path, error);
    bytes += error ? 0 : size;
  }
  return bytes;
}

bool has_summary(const Segment& segment) {
  const UniqueFd file = open_input(segment.events());
  const std::uint64_t size = file_size(file.get());
  // Markers that were given late can follow it, in any number.
  for (std::uint64_t end = size; end > 0; end -= std::min<std::uint64_t>(end, 60000)) {
    const std::uint64_t piece = std::min<std::uint64_t>(end, 65536);
    if (read_at(file.get(), end - piece, piece, segment.events()).find("\n{\"type\":\"summary\"") != std::string::npos)
      return true;
  }
  return false;
}

void cut_torn_row(const Segment& segment) {
  const LogTail tail = inspect_log(open_input(segment.log).get(), segment.log, Compression::none);
  if (tail.is_torn && ::truncate(segment.log.c_str(), static_cast<off_t>(tail.sound_bytes)) != 0)
    throw_errno("cannot mend " + segment.log);
}

}  // namespace

SegmentWriter::SegmentWriter(const Segment& segment, const std::string& port, BlockBuilder builder, DiskSync& sync)
    : segment_(segment),
      formatter_(segment.layout->setup, {.from_values = true}),
      events_(segment.events(), IfExists::replace, &sync),
      log_(open_output(segment.log, O_EXCL), segment.log, Compression::none),
      ticket_(sync.watch(log_.fd(), segment.log)),
      index_(segment, 0, std::move(builder)) {
  std::string start = format_start(segment.first, segment.layout->setup, port);
  events_.add(start.insert(start.rfind('}'), std::string(follows_member) + format_seconds(segment.follows)));
  events_.flush();
  log_.write(formatter_.header());
  segment_.bytes = bytes_of(segment_);
}

void SegmentWriter::add(const Batch& batch) {
  if (::access(segment_.log.c_str(), F_OK) != 0) throw Error(segment_.log + " was removed while it was being written");
  const std::string_view text = formatter_.format(batch);
  row_ends_.clear();
  for (std::size_t end = 0; end < text.size();) {
    end = text.find('\n', end) + 1;
    row_ends_.push_back(log_.size() + end);
  }
  log_.write(text);
  segment_.last = batch.times.back();
  segment_.bytes += text.size();
  totals_.frames += batch.rows();

  const std::uint64_t index_bytes = index_.bytes();
  index_.add(batch, row_ends_);
  segment_.bytes += index_.bytes() - index_bytes;
}

void SegmentWriter::add(const Note& note) {
  events_.add(note.json);
  count_note(note, totals_);
  segment_.bytes += note.json.size();
  events_.flush();
}

BlockBuilder SegmentWriter::finish(const std::string& error) {
  events_.add(summary_of(segment_.last, totals_, error));
  events_.flush();
  BlockBuilder builder = index_.finish();
  segment_.bytes = bytes_of(segment_);
  return builder;
}

bool load_segment(Segment& segment, const std::optional<Time>& follows, std::map<std::string, LayoutPtr>& known) {
  const UniqueFd log = open_input(segment.log);
  if (file_size(log.get()) == 0) return false;
  const std::string head = read_at(open_input(segment.events()).get(), 0, 65536, segment.events());
  const std::string start = head.substr(0, head.find('\n'));
  if (start.find(R"("format_version":1,)") == std::string::npos)
    throw Error(segment.events() + " does not begin with a `start` event of a format that this version knows");
  const LayoutPtr layout = Layout::parse(start, segment.events());
  segment.layout = known.emplace(layout->description, layout).first->second;
  segment.follows = std::max(follows, follows_in(start, segment.first)).value_or(segment.first - layout->period);

  const bool is_finished = has_summary(segment);
  const IndexReader index(segment);
  const IndexRecord last = index.size() > 0 ? index.at(index.size() - 1) : IndexRecord{};
  segment.last = last.block.span.to;
  if (!is_finished || last.log_end != file_size(log.get())) {
    if (!is_finished) cut_torn_row(segment);
    // A finished log that has another size has been edited, perhaps anywhere.
    if (is_finished) ::unlink(segment.index().c_str());
    const auto found = complete_index(segment);
    if (!found && file_size(log.get()) > CsvFormatter(layout->setup, {.from_values = true}).header().size())
      throw Error(segment.log + " is not as the daemon wrote it");
    if (!found) return false;
    segment.last = found->first;
    if (!is_finished) {
      Totals totals{.frames = found->second};
      read_notes(segment.events(), [&](const Note& note) { count_note(note, totals); });
      EventLog events(segment.events(), IfExists::append, nullptr);
      events.add(summary_of(segment.last, totals, "the daemon was killed, or could not write"));
      events.flush();
    }
  }
  segment.bytes = bytes_of(segment);
  return true;
}

}  // namespace powermeter::service
