#pragma once

#include <vector>

#include <powermeter/codec/decoder.hpp>

#include "drivers/stream/rows.hpp"
#include "drivers/stream/setup.hpp"

namespace powermeter {

/// Takes decoded frames to finished rows: picks the columns, holds the rows until they have times, and
/// calibrates them.
class RowBuilder {
 public:
  RowBuilder(const Setup& setup, const WireFormat& format);

  /// Space for the decoder. Follow it with `commit`.
  FrameRoom room(std::size_t frames);
  void commit(std::size_t frames);

  /// Finishes the oldest held rows. Returns their times, for the caller to fill in.
  std::span<Time> release(std::size_t rows);

  /// Takes back the newest finished rows, and discards the oldest held ones after them.
  void discard(std::size_t finished_rows, std::size_t held_rows);

  /// Swaps the finished rows into `out`, calibrated. Returns how many of their counts are clipped.
  std::uint64_t take(Rows& out);

  [[nodiscard]] std::size_t finished() const { return rows_.size(); }

 private:
  std::size_t columns_;
  std::size_t wire_columns_;
  std::vector<std::size_t> picked_;  // For each column, its place on the wire.
  bool needs_picking_;
  Readings readings_;
  std::uint16_t max_count_;
  std::size_t quantities_;
  std::vector<double> value_by_count_;  // A table for each column: a look-up is faster than a division.
  Rows rows_;                           // Held rows have cells but no time yet.
  Rows unpicked_;
  std::size_t committed_ = 0;
};

}  // namespace powermeter
