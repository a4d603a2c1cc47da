#pragma once

#include "drivers/recording/csv_formatter.hpp"
#include "drivers/recording/event_log.hpp"
#include "drivers/recording/output_file.hpp"
#include "service/history/index.hpp"
#include "service/history/note.hpp"

namespace powermeter::service {

/// The three files of the newest segment. Everything throws `Error`, and leaves only whole rows.
class SegmentWriter {
 public:
  /// `port` is for the `start` event. `builder` has seen the rows before.
  SegmentWriter(const Segment& segment, const std::string& port, BlockBuilder builder, DiskSync& sync);

  void add(const Batch& batch);
  void add(const Note& note);

  /// Writes the `summary`, and hands back the builder.
  BlockBuilder finish(const std::string& error);

  /// As far as it is written.
  [[nodiscard]] const Segment& segment() const { return segment_; }
  [[nodiscard]] std::uint64_t rows() const { return totals_.frames; }

 private:
  Segment segment_;
  CsvFormatter formatter_;
  EventLog events_;
  OutputFile log_;
  DiskSync::Ticket ticket_;
  IndexWriter index_;
  Totals totals_;
  std::vector<std::uint64_t> row_ends_;
};

/// Opens a segment that some run has left, and mends it if that run was cut short. `segment` has its `log` and `first`.
/// `known` are layouts to share, by their descriptions. Returns false if it has no rows. Throws `Error`.
bool load_segment(Segment& segment, const std::optional<Time>& follows, std::map<std::string, LayoutPtr>& known);

}  // namespace powermeter::service
