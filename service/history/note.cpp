#include "service/history/note.hpp"

#include <fmt/core.h>

#include "drivers/recording/event_format.hpp"
#include "service/history/segment.hpp"

namespace powermeter::service {
namespace {

constexpr std::string_view unstored_prefix = "not stored: ";

}  // namespace

Note Note::of(const Event& event) {
  std::string json = format_event(event);
  return {parse_event(json), json};
}

Note Note::of_clipping(const Span& span, std::uint64_t readings) {
  std::string json =
      format_event("clipping", span.from,
                   fmt::format(R"(,"seconds":{},"clipped":{})", format_seconds(span.to - span.from), readings));
  return {parse_event(json), json};
}

Note Note::of_unstored(const Span& span, std::uint64_t rows, const std::string& reason) {
  Event gap = unwritten_rows(span.from, rows, std::string(unstored_prefix) + reason);
  gap.duration = span.to - span.from;
  return of(gap);
}

bool Note::is_of_unstored_rows() const {
  return event.type == Event::Type::gap && event.message.starts_with(unstored_prefix);
}

bool Note::touches(const Span& window) const {
  if (event.type == Event::Type::clock_step) return event.time >= window.from && event.time <= window.to;
  return Loss::of(event).touches(window.from, window.to);
}

void read_notes(const std::string& path, const NoteSink& visit) {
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
      Note note{{}, std::string(line)};
      try {
        static_cast<LoggedEvent&>(note) = parse_event(line);
      } catch (const InputError&) {
        continue;  // A power cut tore it.
      }
      visit(note);
    }
  }
}

}  // namespace powermeter::service
