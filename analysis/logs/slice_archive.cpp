#include "analysis/logs/slice_archive.hpp"

#include <algorithm>
#include <cstring>

#include "drivers/base/temporary.hpp"

namespace powermeter {
namespace {

/// Its watts follow, and then any covers.
struct ArchivedHead {
  Span span;
  std::uint32_t rows = 0;
  std::uint16_t is_hole = 0;
  std::uint16_t has_covers = 0;
};

template <typename Value>
void append_raw(std::string& bytes, std::span<const Value> values) {
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

template <typename Value>
void take_raw(std::string_view& bytes, std::span<Value> values) {
  std::memcpy(static_cast<void*>(values.data()), bytes.data(), values.size_bytes());
  bytes.remove_prefix(values.size_bytes());
}

}  // namespace

std::size_t SliceArchive::add_meter(std::size_t lines, std::size_t summed_lines) {
  if (!file_) file_ = nameless_file(temporary_folder());
  meters_.push_back({lines, summed_lines});
  open_ = {MeterSums(lines)};
  return meters_.size() - 1;
}

void SliceArchive::add(const Slice& slice) {
  // A thousand of them, which is what a picture reads at most, take about 40 ms.
  constexpr std::size_t block_bytes = 40'000;
  constexpr std::size_t fewest_rows = 128;
  open_.is_mixed = open_.is_mixed || slice.is_hole || open_.sums.has_other_columns_than(slice);
  open_.sums.add(slice);
  const ArchivedHead head{slice.span, slice.rows, slice.is_hole ? std::uint16_t{1} : std::uint16_t{0},
                          slice.covers.empty() ? std::uint16_t{0} : std::uint16_t{1}};
  append_raw(open_bytes_, std::span(&head, 1));
  append_raw(open_bytes_, slice.watts);
  append_raw(open_bytes_, slice.covers);
  if (open_bytes_.size() >= std::max(block_bytes, fewest_rows * slice.watts.size_bytes())) end_block();
}

void SliceArchive::end_block() {
  if (open_bytes_.empty()) return;
  if (!write_all(file_.get(), open_bytes_))
    throw_errno("cannot keep the rows in " + temporary_folder() + ", which $TMPDIR can replace");
  open_.bytes = open_bytes_.size();
  open_.offset = std::exchange(file_bytes_, file_bytes_ + open_.bytes);
  meters_.back().blocks.push_back(std::exchange(open_, {MeterSums(meters_.back().lines)}));
  open_bytes_.clear();
}

Span SliceArchive::extent(std::size_t meter) const {
  const std::vector<Block>& blocks = meters_[meter].blocks;
  return blocks.empty() ? Span{} : Span{blocks.front().sums.span.from, blocks.back().sums.span.to};
}

void SliceArchive::read(const Meter& meter, const Block& block, const std::function<void(const Slice&)>& visit) const {
  const std::string bytes = read_at(file_.get(), block.offset, block.bytes, temporary_folder());
  std::vector<double> watts(meter.lines);
  std::vector<Cover> covers(meter.lines);
  for (std::string_view rest = bytes; !rest.empty();) {
    ArchivedHead head;
    take_raw(rest, std::span(&head, 1));
    take_raw(rest, std::span(watts));
    const std::span<Cover> own_covers(covers.data(), head.has_covers != 0 ? covers.size() : 0);
    take_raw(rest, own_covers);
    visit({head.span, watts, own_covers, head.rows, head.is_hole != 0, meter.summed_lines});
  }
}

void SliceArchive::walk(std::size_t meter, const Span& window, Micros grain, const IntervalSums::Emit& visit) const {
  const Meter& kept = meters_[meter];
  IntervalSums sums(kept.lines, grain, IntervalSums::Edges::on_rows);
  const auto is_before = [&](const Block& block) { return block.sums.span.to <= window.from; };
  // A log that is full of holes is not read whole for them: past so many, they show only in the coverage.
  std::size_t mixed_blocks_left = 1000;
  for (auto block = std::partition_point(kept.blocks.begin(), kept.blocks.end(), is_before);
       block != kept.blocks.end() && block->sums.span.from < window.to; ++block) {
    const Span& span = block->sums.span;
    const bool shows_holes = block->is_mixed && grain < window.length() && mixed_blocks_left > 0;
    mixed_blocks_left -= shows_holes ? 1 : 0;
    if (span.from >= window.from && span.to <= window.to && span.length() <= grain && !shows_holes) {
      sums.flush(visit);
      visit(block->sums);
    } else {
      read(kept, *block, [&](const Slice& slice) { sums.add(slice, window, visit); });
    }
  }
  sums.flush(visit);
}

}  // namespace powermeter
