#pragma once

#include <functional>

#include "service/history/integrator.hpp"
#include "service/history/segment.hpp"

// A segment's index has a record for each few hundred rows: what they add up to, and where they end in the log.
// It is a cache, in the machine's own byte order, and is made again if it is missing or does not fit the log.

namespace powermeter::service {

struct IndexRecord {
  Block block;
  std::uint64_t log_end = 0;
};

class IndexReader {
 public:
  explicit IndexReader(const Segment& segment);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] IndexRecord at(std::size_t number) const;

  /// How many records end no later than `time`.
  [[nodiscard]] std::size_t count_until(Time time) const;
  /// An offset in the log with no later row before it.
  [[nodiscard]] std::uint64_t offset_for(Time time) const;

  /// The records from `first` up to `end`.
  void for_each(std::size_t first, std::size_t end, const std::function<void(const IndexRecord&)>& visit) const;

 private:
  std::string path_;
  std::size_t lines_;
  UniqueFd file_;
  std::size_t size_ = 0;
};

/// Throws `Error`.
class IndexWriter {
 public:
  /// Goes on after `kept` records. `builder` must have seen the rows before the next.
  IndexWriter(const Segment& segment, std::size_t kept, BlockBuilder builder);

  /// `row_ends` are offsets in the log.
  void add(const Batch& batch, std::span<const std::uint64_t> row_ends);
  /// Ends the last record, and hands back the builder.
  BlockBuilder finish();

  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  void end_record();

  std::string path_;
  UniqueFd file_;
  BlockBuilder builder_;
  std::uint64_t log_end_ = 0;
  std::uint64_t bytes_ = 0;
};

/// Brings an index up to the end of its log. Returns the last row and how many there are; nothing if none.
std::optional<std::pair<Time, std::uint64_t>> complete_index(const Segment& segment);

}  // namespace powermeter::service
