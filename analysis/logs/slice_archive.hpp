#pragma once

#include "analysis/energy/interval_sums.hpp"
#include "drivers/base/file.hpp"

namespace powermeter {

/// Keeps the slices of some meters in a file with no name, and the sums of each block of them in memory. So any window
/// adds up exactly, and only its edges are read again. Throws `Error`.
class SliceArchive {
 public:
  /// Returns its number. Slices are added to the latest meter.
  std::size_t add_meter(std::size_t lines, std::size_t summed_lines);
  void add(const Slice& slice);
  /// After a meter's last slice.
  void end_block();

  /// From the first slice to the last.
  [[nodiscard]] Span extent(std::size_t meter) const;

  /// Gives the consecutive sums of a window. They are about as long as `grain` or shorter, unless they are of one row.
  void walk(std::size_t meter, const Span& window, Micros grain, const IntervalSums::Emit& visit) const;

 private:
  struct Block {
    MeterSums sums;
    std::uint64_t offset = 0;
    std::size_t bytes = 0;
    bool is_mixed = false;  ///< It has a hole, or a change of lines.
  };

  struct Meter {
    std::size_t lines = 0;
    std::size_t summed_lines = 0;
    std::vector<Block> blocks{};
  };

  void read(const Meter& meter, const Block& block, const std::function<void(const Slice&)>& visit) const;

  UniqueFd file_;
  std::uint64_t file_bytes_ = 0;
  std::vector<Meter> meters_;
  Block open_;
  std::string open_bytes_;
};

}  // namespace powermeter
