#include "cli/stream_messages.hpp"

#include <fmt/core.h>

#include "cli/console.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/host_clock.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/event_format.hpp"

namespace powermeter::cli {
namespace {

double frames_per_second(const StreamFigures& figures) {
  return figures.seconds > 0 ? static_cast<double>(figures.frames_written - 1) / figures.seconds : 0;
}

}  // namespace

std::string EventMessages::describe(const Event& event) {
  switch (event.type) {
    case Event::Type::notice:
      return event.message;
    case Event::Type::reconnect:
      return fmt::format("reconnected after {:.1f} s", to_seconds(event.duration));
    case Event::Type::clock_step:
      return fmt::format("the wall clock was stepped by {:+.3f} s; the rows keep to the old one",
                         to_seconds(event.duration));
    case Event::Type::marker:
      return {};
    case Event::Type::impossible_value:
    case Event::Type::line_errors:
      if (!told_types_.insert(event.type).second) return {};
      return fmt::format("warning: {}{}; the summary will count any more", event.message,
                         event.type == Event::Type::impossible_value ? ", so that cell is empty" : "");
    case Event::Type::gap:
      break;
  }
  if (event.cause == Event::Cause::disconnected || event.cause == Event::Cause::log_removed)
    return event.message.empty() ? "" : "warning: " + event.message;
  if (event.cause == Event::Cause::missing_bytes && !event.message.empty())
    return told_reasons_.size() < 100 && told_reasons_.insert(event.message).second ? "warning: " + event.message : "";
  if (!told_.insert(event.cause).second) return {};
  if (event.cause == Event::Cause::damage) return "warning: damaged bytes were discarded; the summary will count them";
  if (event.cause == Event::Cause::missing_bytes)
    return "warning: frames went missing on the way here; the summary will count them";
  return event.message.empty() ? "warning: the output is too slow, so rows are being dropped" : "";
}

std::string EventMessages::describe_unless_counted(const Event& event) {
  const bool has_own_reason = event.cause == Event::Cause::disconnected ||
                              (event.cause == Event::Cause::missing_bytes && !event.message.empty());
  return is_data_fault(event) || (event.type == Event::Type::gap && !has_own_reason) ? "" : describe(event);
}

std::string status_line(double elapsed_seconds, const StreamFigures& figures, std::optional<double> watts) {
  return fmt::format("{}  {:.1f} frames/s  {}  {} lost", format_elapsed(elapsed_seconds), frames_per_second(figures),
                     watts ? (needs_prefix(*watts, "W") || std::fabs(*watts) < 10 ? with_unit(*watts, "W")
                                                                                  : fmt::format("{:.1f} W", *watts))
                           : "uncalibrated",
                     figures.totals.frames_lost + figures.totals.rows_dropped);
}

std::string summary_line(const StreamFigures& figures, const std::map<std::string, int>& warnings) {
  const Totals& totals = figures.totals;
  std::string line = count_of(totals.frames, "frame");
  if (figures.seconds > 0 && totals.rows_dropped == 0) {
    const double rate = frames_per_second(figures);
    line += fmt::format(" in {:.1f} s ({:.{}f} frames/s)", figures.seconds + 1 / rate, rate, rate < 10 ? 3 : 1);
  }
  if (totals.gaps == 0) {
    const bool lacks_values = totals.impossible_values > 0 || (totals.clipped > 0 && figures.clipping_empties_cells);
    line += lacks_values || totals.line_errors > 0 ? ", no gap" : ", nothing lost";
  } else {
    line += "; " + count_of(totals.gaps, "gap");
    if (totals.frames_lost > 0) line += fmt::format(", about {} lost", count_of(totals.frames_lost, "frame"));
    if (totals.bytes_discarded > 0) line += fmt::format(", {} discarded", count_of(totals.bytes_discarded, "byte"));
    if (totals.rows_dropped > 0) line += fmt::format(", {} dropped", count_of(totals.rows_dropped, "row"));
  }
  if (totals.reconnects > 0) line += "; " + count_of(totals.reconnects, "reconnection");
  if (totals.clipped > 0) line += fmt::format("; {} clipped", count_of(totals.clipped, "reading"));
  if (totals.impossible_values > 0)
    line += fmt::format("; {} left out", count_of(totals.impossible_values, "impossible value"));
  if (totals.line_errors > 0) line += fmt::format("; {} on the serial line", count_of(totals.line_errors, "error"));
  for (const auto& [kind, lines] : warnings) {
    if (lines > 0) line += fmt::format("; {} {}", count_of(static_cast<std::uint64_t>(lines), "line"), kind);
  }
  return line;
}

}  // namespace powermeter::cli
