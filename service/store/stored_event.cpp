#include "service/store/stored_event.hpp"

#include <fmt/core.h>
#include <powermeter/error.hpp>

#include "drivers/recording/event_format.hpp"
#include "service/store/segment.hpp"

namespace powermeter::service {

StoredEvent StoredEvent::of(const Event& event) {
  std::string json = format_event(event);
  return {parse_event(json), json};
}

StoredEvent StoredEvent::of_clipping(const Span& span, std::uint64_t readings) {
  std::string json =
      format_event("clipping", span.from,
                   fmt::format(R"(,"seconds":{},"clipped":{})", format_seconds(span.to - span.from), readings));
  return {parse_event(json), json};
}

StoredEvent StoredEvent::of_clock_followed(Time time, Micros step) {
  std::string json = format_event(clock_followed_type, time, seconds_member("seconds", step));
  return {parse_event(json), json};
}

StoredEvent StoredEvent::of_unstored(const Span& span, std::uint64_t rows, const std::string& reason) {
  Event gap = unwritten_rows(span.from, rows, "not stored: " + reason);
  gap.duration = span.to - span.from;
  return of(gap);
}

void StoredEvent::add_to(Totals& totals) const {
  count_loss(event, totals);
  totals.frames += event.rows_dropped;
  totals.clipped += clipped;
}

/// Rows that the queue had no room for have the same cause, but no reason beside it.
bool StoredEvent::is_of_unstored_rows() const {
  return event.cause == Event::Cause::slow_consumer && !event.message.empty();
}

bool StoredEvent::touches(const Span& window) const {
  if (event.type == Event::Type::clock_step || event.duration < Micros(0))
    return event.time >= window.from && event.time <= window.to;
  return Loss::of(event).touches(window.from, window.to);
}

void read_stored_events(const std::string& path, const StoredEventSink& visit) {
  constexpr std::size_t piece_bytes = 65536;
  const UniqueFd file = open_if_there(path);
  for (std::uint64_t offset = 0; file;) {
    const std::string piece = read_at(file.get(), offset, piece_bytes, path);
    std::string_view lines(piece.data(), piece.rfind('\n') + 1);
    if (lines.empty() && piece.size() < piece_bytes) return;
    offset += lines.empty() ? piece.size() : lines.size();
    while (!lines.empty()) {
      const std::string_view line = lines.substr(0, lines.find('\n') + 1);
      lines.remove_prefix(line.size());
      if (line.starts_with(R"({"type":"start")") || line.starts_with(R"({"type":"summary")")) continue;
      LoggedEvent logged;
      try {
        logged = parse_event(line);
      } catch (const InputError&) {
        continue;  // A power cut tore it.
      }
      visit({std::move(logged), std::string(line)});
    }
  }
}

}  // namespace powermeter::service
