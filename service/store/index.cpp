#include "service/store/index.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include <powermeter/error.hpp>

#include "service/store/history_slices.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view index_signature = "powermeter index 2\n";
constexpr std::int64_t rows_per_record = 1000;
constexpr std::int64_t most_records_at_once = 100;
// Each extension reads some rows on both sides too, so it should not be tiny.
constexpr Micros least_extension = 10s;

struct RecordHead {
  TotalSums sums;
  std::uint64_t text_bytes = 0;  ///< Only the last record of a whole index has them.
};

std::size_t record_bytes(const Segment& segment) {
  return sizeof(RecordHead) + segment.schema->lines().size() * sizeof(LineSum);
}

class IndexFile {
 public:
  explicit IndexFile(const Segment& segment)
      : path_(segment.index()), record_bytes_(record_bytes(segment)), file_(open_if_there(path_)) {
    if (!file_ || read_at(file_.get(), 0, index_signature.size(), path_) != index_signature) return;
    size_ = (file_size(file_.get()) - index_signature.size()) / record_bytes_;
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] std::string read(std::size_t first, std::size_t count) const {
    std::string bytes =
        read_at(file_.get(), index_signature.size() + first * record_bytes_, count * record_bytes_, path_);
    if (bytes.size() != count * record_bytes_) throw Error(path_ + " was cut short; restart the daemon to repair it");
    return bytes;
  }

  [[nodiscard]] RecordHead head(std::size_t record) const {
    RecordHead head;
    std::memcpy(&head, read(record, 1).data(), sizeof head);
    return head;
  }

 private:
  std::string path_;
  std::size_t record_bytes_;
  UniqueFd file_;
  std::size_t size_ = 0;
};

Micros record_length(const Segment& segment) {
  return std::min<Micros>(rows_per_record * segment.period(), segment.is_means() ? 10min : 1min);
}

/// Returns where the index now ends.
Time append_records(const History& history, const Segment& segment, Time until) {
  const Span span{segment.indexed_until.value_or(segment.follows), until};
  std::string bytes(segment.indexed_until ? "" : index_signature);
  Time end = span.from;
  const IntervalSums::Emit append = [&](const MeterSums& sums) {
    end = sums.span.to;
    const RecordHead head{sums, end == segment.last ? segment.text_bytes : 0};
    bytes.append(reinterpret_cast<const char*>(&head), sizeof head);
    bytes.append(reinterpret_cast<const char*>(sums.lines.data()), sums.lines.size() * sizeof(LineSum));
  };
  const std::vector<Line> lines = segment.schema->lines();
  IntervalSums sums(lines.size(), record_length(segment), IntervalSums::Edges::on_rows);
  for_each_slice(history, span, lines, [&](const Slice& slice) { sums.add(slice, {span.from, segment.last}, append); });
  if (until == segment.last) sums.flush(append);

  const UniqueFd file = open_output(segment.index(), segment.indexed_until ? O_APPEND : O_TRUNC);
  if (!write_all(file.get(), bytes)) throw_errno("cannot write " + segment.index());
  // Rows that cannot be read must not be tried for ever.
  return end == span.from || until == segment.last ? until : end;
}

}  // namespace

void read_index(const Segment& segment, const Span& window, const IntervalSums::Emit& visit) {
  const IndexFile index(segment);
  std::size_t next = 0;
  for (std::size_t high = index.size(); next < high;) {
    const std::size_t middle = (next + high) / 2;
    index.head(middle).sums.span.from < window.from ? next = middle + 1 : high = middle;
  }
  const std::size_t size = record_bytes(segment);
  MeterSums record(segment.schema->lines().size());
  while (next < index.size()) {
    const std::string bytes = index.read(next, std::min<std::size_t>(index.size() - next, 50));
    for (std::size_t at = 0; at < bytes.size(); at += size, ++next) {
      RecordHead head;
      std::memcpy(&head, &bytes[at], sizeof head);
      if (head.sums.span.to > window.to) return;
      static_cast<TotalSums&>(record) = head.sums;
      std::memcpy(record.lines.data(), &bytes[at + sizeof head], size - sizeof head);
      // A power cut can leave zeros.
      if (!record.span.is_empty() && record.span.from >= window.from) visit(record);
    }
  }
}

std::optional<Time> end_of_whole_index(const Segment& segment) {
  const IndexFile index(segment);
  const RecordHead last = index.size() > 0 ? index.head(index.size() - 1) : RecordHead{};
  return last.text_bytes == segment.text_bytes && last.sums.span.to >= segment.first ? std::optional(last.sums.span.to)
                                                                                     : std::nullopt;
}

bool extend_an_index(const History& history) {
  Store* const store = history.store();
  const std::optional<Span> extent = history.extent();
  if (store == nullptr || !extent) return false;
  std::vector<Segment> segments = store->unindexed_segments();
  if (segments.empty()) return false;
  // Later rows can still change the energy of the newest.
  const Time certain = context_before(history, extent->to);
  for (; !segments.empty(); segments.pop_back()) {
    const Segment& segment = segments.back();
    const Time from = std::max(segment.indexed_until.value_or(segment.first), segment.first);
    const Time until = std::min({segment.last, certain, from + most_records_at_once * record_length(segment)});
    if (until != segment.last && until - from < std::max(least_extension, 2 * record_length(segment))) continue;
    try {
      store->set_indexed(segment, append_records(history, segment, until));
    } catch (const Error&) {
      ::unlink(segment.index().c_str());
      store->set_indexed(segment, std::nullopt);
      throw;
    }
    return true;
  }
  return false;
}

}  // namespace powermeter::service
