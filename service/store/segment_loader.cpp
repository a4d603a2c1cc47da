#include "service/store/segment_loader.hpp"

#include <unistd.h>

#include <algorithm>

#include "analysis/energy/energy_rule.hpp"
#include "drivers/base/csv_record.hpp"
#include "drivers/base/text.hpp"
#include "drivers/meters/devices.hpp"
#include "drivers/recording/compression.hpp"
#include "drivers/recording/description.hpp"
#include "drivers/recording/event_log.hpp"
#include "drivers/recording/event_reader.hpp"
#include "drivers/recording/log_tail.hpp"
#include "drivers/stream/device.hpp"
#include "drivers/stream/quantities.hpp"
#include "service/store/index.hpp"
#include "service/store/segment_reader.hpp"
#include "service/store/stored_event.hpp"

namespace powermeter::service {
namespace {

bool has_summary(const Segment& segment) {
  const UniqueFd file = open_input(segment.events());
  // Markers that were given late can follow it, in any number.
  for (std::uint64_t end = file_size(file.get()); end > 0; end -= std::min<std::uint64_t>(end, 60000)) {
    const std::uint64_t piece = std::min<std::uint64_t>(end, 65536);
    if (read_at(file.get(), end - piece, piece, segment.events()).find("\n{\"type\":\"summary\"") != std::string::npos)
      return true;
  }
  return false;
}

void cut_torn_row(const Segment& segment) {
  const LogTail tail = inspect_log(open_input(segment.path).get(), segment.path, Compression::none);
  if (tail.is_torn && ::truncate(segment.path.c_str(), static_cast<off_t>(tail.intact_bytes)) != 0)
    throw_errno("cannot repair " + segment.path);
}

/// Under any other header, the cells may not mean what the events say.
std::uint64_t header_bytes_of(const Segment& segment, SegmentText& text) {
  const std::string head = text.read(0, 65536);
  std::string_view rest = head;
  const std::vector<std::string> cells = take_record(rest, ',').value_or(std::vector<std::string>());
  const auto is_named = [](const Line& column, const std::string& cell) {
    return without_formula_guard(cell) == trim(column.name + std::string(name_of(column.quantity).suffix));
  };
  const std::vector<Line>& columns = segment.schema->columns;
  const std::size_t width = segment.is_means() ? StatedColumns::of_means(columns).width() : columns.size();
  if (cells.size() != 1 + width || !std::equal(columns.begin(), columns.end(), cells.begin() + 1, is_named))
    throw Error(segment.path + " is not as the daemon wrote it");
  return head.size() - rest.size();
}

/// A `start` event that states no period is from before those did, and states no decimals either.
void complete_schema(Schema& schema, const Segment& segment) {
  const auto has_counts = [&](const Device& device) { return device.name == schema.device && device.max_count > 0; };
  schema.has_three_decimals = std::any_of(devices().begin(), devices().end(), has_counts);
  schema.period_seconds = to_seconds(means_interval);
  if (segment.is_means()) return;
  Rows rows;
  SegmentReader(segment, {}).read(rows);
  EnergyRule rule({.lines = 1, .lone_row_period = std::chrono::seconds(1)});
  const std::size_t first_column = 0;
  rule.add(first_rows(rows.view(schema.width()), std::min(rows.size(), period_neighbours)), {&first_column, 1});
  if (const Slices& slices = rule.flush(); slices.size() > 0)
    schema.period_seconds = to_seconds(slices[0].span.length());
}

void add_missing_summary(const Segment& segment, std::uint64_t rows) {
  Totals totals{.frames = rows};
  read_stored_events(segment.events(), [&](const StoredEvent& stored) { stored.add_to(totals); });
  EventLog events(segment.events(), IfExists::append, nullptr);
  events.add(format_summary(segment.last, totals, rows, {}, "the daemon was killed, or could not write"));
  events.flush();
}

}  // namespace

bool load_segment(Segment& segment, const std::optional<Time>& follows, std::map<std::string, SchemaPtr>& known) {
  SegmentText text(segment);
  if (!text) throw Error(segment.path + " is not as the daemon wrote it");
  if (text.size() == 0) return false;
  const std::string head = read_at(open_input(segment.events()).get(), 0, 65536, segment.events());
  const std::string line = head.substr(0, head.find('\n'));
  const auto schema = std::make_shared<Schema>(parse_schema(line, segment.events()));
  const LoggedEvent start = parse_event(line);
  if (start.type != "start" || !schema->has_watts())
    throw Error(segment.events() + " does not begin with a `start` event of watts");

  const bool is_finished = has_summary(segment);
  if (!is_finished && segment.form == StoredLog::Form::plain) cut_torn_row(segment);
  segment.text_bytes = text.size();
  if (segment.text_bytes == 0) return false;
  segment.schema = schema;
  segment.header_bytes = header_bytes_of(segment, text);
  if (segment.header_bytes == segment.text_bytes) return false;
  segment.last = Time::max();
  const std::string key = schema->origin + (schema->period_seconds > 0 ? "" : segment.is_means() ? "means" : "rows");
  if (schema->period_seconds == 0 && !known.contains(key)) complete_schema(*schema, segment);
  segment.schema = known.emplace(key, schema).first->second;
  segment.follows = std::max(follows, start.follows < segment.first ? start.follows : std::nullopt)
                        .value_or(segment.first - segment.schema->period());

  segment.indexed_until = end_of_whole_index(segment);
  std::optional<Time> last = segment.indexed_until;
  std::uint64_t count = 0;
  if (!last || !is_finished) {
    // Only a summary needs the rows counted. A last frame that is damaged must not hide the ones before it.
    SegmentReader reader(
        segment, {},
        is_finished ? segment.text_bytes - std::min<std::uint64_t>(segment.text_bytes, 2 * frame_text_bytes) : 0);
    for (Rows rows; reader.read(rows); count += rows.size()) last = rows.times.back();
  }
  if (!last) throw Error(segment.path + " is not as the daemon wrote it");
  segment.last = *last;
  if (!segment.indexed_until) ::unlink(segment.index().c_str());
  if (!is_finished) add_missing_summary(segment, count);
  segment.measure_files();
  return true;
}

}  // namespace powermeter::service
