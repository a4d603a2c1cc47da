#include "service/history/index.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view index_signature = "powermeter index 1\n";
constexpr std::uint64_t rows_per_record = 500;
constexpr auto longest_record = 60s;
// Twice the time between syncs: before that, a power cut can have left anything in either file.
constexpr auto doubtful_tail = 10s;

struct RecordHead {
  Span span;
  std::uint64_t rows = 0;
  std::uint64_t log_end = 0;
  LineSum whole_rows;
};

std::size_t record_bytes(std::size_t lines) {
  return sizeof(RecordHead) + lines * sizeof(LineSum);
}

/// How many records agree with each other, and lie within the log.
std::size_t count_sound_records(const IndexReader& index, const Segment& segment, std::uint64_t log_bytes) {
  std::size_t sound = 0;
  Time time = segment.first - 1us;
  std::uint64_t offset = 0;
  bool is_sound = true;
  index.for_each(0, index.size(), [&](const IndexRecord& record) {
    is_sound = is_sound && std::exchange(time, record.block.span.to) < time &&
               std::exchange(offset, record.log_end) < offset && offset <= log_bytes;
    sound += is_sound ? 1 : 0;
  });
  return sound;
}

}  // namespace

IndexReader::IndexReader(const Segment& segment)
    : path_(segment.index()), lines_(segment.layout->watts.size()), file_(open_if_there(path_)) {
  if (!file_ || read_at(file_.get(), 0, index_signature.size(), path_) != index_signature) return;
  size_ = (file_size(file_.get()) - index_signature.size()) / record_bytes(lines_);
}

IndexRecord IndexReader::at(std::size_t number) const {
  IndexRecord found;
  for_each(number, number + 1, [&](const IndexRecord& record) { found = record; });
  return found;
}

std::size_t IndexReader::count_until(Time time) const {
  std::size_t low = 0;
  for (std::size_t high = size_; low < high;) {
    const std::size_t middle = (low + high) / 2;
    if (at(middle).block.span.to <= time) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

std::uint64_t IndexReader::offset_for(Time time) const {
  const std::size_t passed = count_until(time);
  return passed == 0 ? 0 : at(passed - 1).log_end;
}

void IndexReader::for_each(std::size_t first, std::size_t end,
                           const std::function<void(const IndexRecord&)>& visit) const {
  const std::size_t size = record_bytes(lines_);
  IndexRecord record{{.lines = std::vector<LineSum>(lines_)}};
  while (first < end) {
    const std::size_t count = std::min<std::size_t>(end - first, 100);
    const std::string bytes = read_at(file_.get(), index_signature.size() + first * size, count * size, path_);
    if (bytes.size() != count * size) throw Error(path_ + " was cut short; restart the daemon to mend it");
    for (std::size_t at = 0; at < bytes.size(); at += size, ++first) {
      RecordHead head;
      std::memcpy(&head, &bytes[at], sizeof head);
      std::memcpy(record.block.lines.data(), &bytes[at + sizeof head], size - sizeof head);
      record.block.span = head.span;
      record.block.rows = head.rows;
      record.block.whole_rows = head.whole_rows;
      record.log_end = head.log_end;
      visit(record);
    }
  }
}

IndexWriter::IndexWriter(const Segment& segment, std::size_t kept, BlockBuilder builder)
    : path_(segment.index()),
      file_(open_output(path_, O_APPEND)),
      builder_(std::move(builder)),
      bytes_(index_signature.size() + kept * record_bytes(segment.layout->watts.size())) {
  if (::ftruncate(file_.get(), kept == 0 ? 0 : static_cast<off_t>(bytes_)) != 0 ||
      (kept == 0 && !write_all(file_.get(), index_signature))) {
    throw_errno("cannot write " + path_);
  }
}

void IndexWriter::add(const Batch& batch, std::span<const std::uint64_t> row_ends) {
  for (std::size_t row = 0; row < batch.rows(); ++row) {
    if (builder_.is_hole_before(batch.times[row])) end_record();
    builder_.add(batch, row);
    log_end_ = row_ends[row];
    const Block& block = builder_.block();
    if (block.rows >= rows_per_record || block.span.to - block.span.from >= longest_record) end_record();
  }
}

BlockBuilder IndexWriter::finish() {
  end_record();
  return builder_;
}

void IndexWriter::end_record() {
  if (builder_.is_empty()) return;
  const Block& block = builder_.block();
  const RecordHead head{block.span, block.rows, log_end_, block.whole_rows};
  std::string bytes(record_bytes(block.lines.size()), '\0');
  std::memcpy(bytes.data(), &head, sizeof head);
  std::memcpy(&bytes[sizeof head], block.lines.data(), bytes.size() - sizeof head);
  if (!write_all(file_.get(), bytes)) throw_errno("cannot write " + path_);
  bytes_ += bytes.size();
  builder_.begin_next_block();
}

std::optional<std::pair<Time, std::uint64_t>> complete_index(const Segment& segment) {
  std::error_code error;
  const IndexReader old(segment);
  std::size_t kept = count_sound_records(old, segment, std::filesystem::file_size(segment.log, error));
  const Time doubted = kept > 0 ? old.at(kept - 1).block.span.to - doubtful_tail : Time{};
  while (kept > 0 && old.at(kept - 1).block.span.to > doubted) --kept;

  const Time done = kept > 0 ? old.at(kept - 1).block.span.to : Time{};
  std::uint64_t rows = 0;
  std::uint64_t offset = 0;
  old.for_each(0, kept, [&](const IndexRecord& record) {
    rows += record.block.rows;
    if (record.block.span.to < done - segment.layout->reach()) offset = record.log_end;
  });

  BlockBuilder builder(segment.layout, segment.follows, segment.layout_before.get());
  std::optional<IndexWriter> writer;
  Segment unbounded = segment;
  unbounded.last = Time::max();
  SegmentReader reader(unbounded, offset, {});
  Time last{};
  for (Rows piece; reader.read(piece); last = piece.times.back()) {
    const Batch batch = piece.view(segment.layout->width());
    std::size_t known = 0;
    for (; known < batch.rows() && batch.times[known] <= done; ++known) builder.skip(batch, known);
    if (known == batch.rows()) continue;
    if (!writer) writer.emplace(segment, kept, builder);
    writer->add(after_rows(batch, known), std::span(reader.row_ends()).subspan(known));
    rows += batch.rows() - known;
  }
  if (writer) {
    writer->finish();
  } else {
    IndexWriter(segment, kept, builder).finish();
  }
  return last == Time{} ? std::nullopt : std::optional(std::pair(last, rows));
}

}  // namespace powermeter::service
