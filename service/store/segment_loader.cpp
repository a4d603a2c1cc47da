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
  const LogTail tail = inspect_log(open_input(segment.log).get(), segment.log, Compression::none);
  if (tail.is_torn && ::truncate(segment.log.c_str(), static_cast<off_t>(tail.intact_bytes)) != 0)
    throw_errno("cannot repair " + segment.log);
}

/// Under any other header, the cells may not mean what the events say.
std::uint64_t header_bytes_of(const Segment& segment, int log) {
  const std::string head = read_at(log, 0, 65536, segment.log);
  std::string_view rest = head;
  const std::vector<std::string> cells = take_record(rest, ',').value_or(std::vector<std::string>());
  const auto is_named = [](const Line& column, const std::string& cell) {
    return without_formula_guard(cell) == trim(column.name + std::string(name_of(column.quantity).suffix));
  };
  const std::vector<Line>& columns = segment.schema->columns;
  if (cells.empty() || !std::equal(columns.begin(), columns.end(), cells.begin() + 1, cells.end(), is_named))
    throw Error(segment.log + " is not as the daemon wrote it");
  return head.size() - rest.size();
}

/// A `start` event that states no period is from before those did, and states no decimals either.
void complete_schema(Schema& schema, const Segment& segment) {
  const auto has_counts = [&](const Device& device) { return device.name == schema.device && device.max_count > 0; };
  schema.has_three_decimals = std::any_of(devices().begin(), devices().end(), has_counts);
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
  const UniqueFd log = open_input(segment.log);
  if (file_size(log.get()) == 0) return false;
  const std::string head = read_at(open_input(segment.events()).get(), 0, 65536, segment.events());
  const std::string line = head.substr(0, head.find('\n'));
  const auto schema = std::make_shared<Schema>(parse_schema(line, segment.events()));
  const LoggedEvent start = parse_event(line);
  if (start.type != "start" || !schema->has_watts())
    throw Error(segment.events() + " does not begin with a `start` event of watts");

  const bool is_finished = has_summary(segment);
  if (!is_finished) cut_torn_row(segment);
  segment.log_bytes = file_size(log.get());
  if (segment.log_bytes == 0) return false;
  segment.schema = schema;
  segment.header_bytes = header_bytes_of(segment, log.get());
  if (segment.header_bytes == segment.log_bytes) return false;
  segment.last = Time::max();
  if (schema->period_seconds == 0 && !known.contains(schema->origin)) complete_schema(*schema, segment);
  segment.schema = known.emplace(schema->origin, schema).first->second;
  segment.follows = std::max(follows, start.follows < segment.first ? start.follows : std::nullopt)
                        .value_or(segment.first - segment.schema->period());

  segment.indexed_until = end_of_whole_index(segment);
  std::optional<Time> last = segment.indexed_until;
  std::uint64_t count = 0;
  if (!last || !is_finished) {
    // Only a summary needs the rows counted.
    SegmentReader reader(segment, {},
                         is_finished ? segment.log_bytes - std::min<std::uint64_t>(segment.log_bytes, 65536) : 0);
    for (Rows rows; reader.read(rows); count += rows.size()) last = rows.times.back();
  }
  if (!last) throw Error(segment.log + " is not as the daemon wrote it");
  segment.last = *last;
  if (!segment.indexed_until) ::unlink(segment.index().c_str());
  if (!is_finished) add_missing_summary(segment, count);
  segment.measure_files();
  return true;
}

}  // namespace powermeter::service
