#include "service/store/repack.hpp"

#include "drivers/base/text.hpp"
#include "service/store/history_rows.hpp"
#include "service/store/segment_reader.hpp"

namespace powermeter::service {
namespace {

/// The last two rows are asked, since one wrong digit in a time must not hide the rows before it.
Time latest_time_in(std::string_view rows, const Segment& segment) {
  double seconds = 0;
  for (int row = 0; row < 2 && !rows.empty(); ++row) {
    const std::size_t begin = rows.substr(0, rows.size() - 1).rfind('\n') + 1;
    seconds = std::max(seconds, parse_number(rows.substr(begin, rows.find(',', begin) - begin)).value_or(0));
    rows = rows.substr(0, begin);
  }
  return seconds > 0 && seconds < 1e11 ? std::min(Time(to_micros(seconds)), segment.last) : segment.last;
}

Segment in_form(Segment segment, StoredLog::Form form) {
  static_cast<StoredLog&>(segment) = StoredLog::in(segment.folder(), segment.first, form);
  return segment;
}

}  // namespace

void compress_segment(Store& store, const Segment& segment, const Rest& rest) {
  SegmentText text(segment);
  if (!text) throw Error(segment.path + " is gone");
  Segment packed = in_form(segment, StoredLog::Form::compressed);
  PackedLogWriter writer(packed.path);
  for (packed.text_bytes = 0;; rest()) {
    std::string rows = text.read(packed.text_bytes, frame_text_bytes);
    if (rows.empty()) break;
    if (const std::size_t end = rows.rfind('\n'); end != std::string::npos) rows.resize(end + 1);
    writer.add_frame(rows, latest_time_in(rows, segment));
    packed.text_bytes += rows.size();
  }
  if (packed.text_bytes < segment.text_bytes) throw Error(segment.path + " was cut short");
  writer.finish();
  store.replace(segment, packed);
}

void thin_segment(const History& history, const Segment& segment, const Rest& rest) {
  Segment thinned = in_form(segment, StoredLog::Form::means);
  thinned.indexed_until.reset();
  PackedLogWriter writer(thinned.path);
  CsvFormatter formatter(*segment.schema, {.means = true});
  std::string text = formatter.header();
  thinned.header_bytes = text.size();
  thinned.text_bytes = 0;
  Time last_mean{};
  const auto end_frame = [&] {
    writer.add_frame(text, last_mean);
    thinned.text_bytes += std::exchange(text, {}).size();
  };
  const Span span{segment.follows, segment.last};
  Averager averager = averager_as_for_thinning(*segment.schema, span);
  for_each_batch(history, span, *segment.schema, &averager, {}, [&](const Batch& means) {
    for (std::size_t row = 0; row < means.rows(); ++row) {
      if (text.size() >= frame_text_bytes) {
        end_frame();
        rest();
      }
      text += formatter.format(first_rows(after_rows(means, row), 1));
      last_mean = means.times[row];
    }
  });
  if (last_mean == Time{}) throw Error(segment.path + " has no row that can be read");
  end_frame();
  writer.finish();
  thinned.last = last_mean;
  history.store()->replace(segment, thinned);
}

}  // namespace powermeter::service
