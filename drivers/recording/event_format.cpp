#include "drivers/recording/event_format.hpp"

#include <fmt/core.h>

#include "drivers/recording/decimal.hpp"
#include "drivers/recording/description.hpp"

namespace powermeter {
namespace {

constexpr int format_version = 1;

std::string marker_members(const Event& marker) {
  std::string members = R"(,"label":)" + json_string(marker.message);
  if (marker.edge != Event::Edge::none)
    members += fmt::format(R"(,"edge":"{}")", marker.edge == Event::Edge::begin ? "begin" : "end");
  return marker.is_hardware ? members + R"(,"hardware":true)" : members;
}

}  // namespace

std::string format_seconds(std::chrono::microseconds value) {
  std::array<char, longest_decimal> digits{};
  return {digits.data(), write_seconds(digits.data(), value)};
}

std::string format_event(std::string_view type, Time time, std::string_view members) {
  return fmt::format(R"({{"type":"{}","time":{}{}}})", type, format_seconds(time), members) + '\n';
}

std::string seconds_member(std::string_view key, Micros value) {
  return value.count() == 0 ? "" : fmt::format(R"(,"{}":{})", key, format_seconds(value));
}

std::string clock_members(const std::optional<ClockLink>& link) {
  if (!link) return {};
  return fmt::format(R"(,"clock_offset_seconds":{},"round_trip_seconds":{})", format_seconds(link->offset),
                     format_seconds(link->round_trip));
}

std::string format_start(Time time, const Schema& schema, const std::string& port, std::string_view more_members) {
  return format_event(
      "start", time,
      fmt::format(R"(,"format_version":{},"version":"{}","port":{},{},"period_seconds":{:.9g}{}{})", format_version,
                  POWERMETER_VERSION, json_string(port), schema.origin, schema.period_seconds,
                  schema.has_three_decimals ? R"(,"decimals":3)" : "", more_members));
}

std::string format_event(const Event& event) {
  const auto with_length = [&](std::string_view type, const std::string& members) {
    const std::string message = event.message.empty() ? "" : R"(,"message":)" + json_string(event.message);
    return format_event(type, event.time, members + seconds_member("seconds", event.duration) + message);
  };
  switch (event.type) {
    case Event::Type::gap:
      return with_length(
          "gap",
          fmt::format(R"(,"cause":"{}","frames_lost":{},"bytes_discarded":{},"rows_dropped":{}{})",
                      cause_names.at(static_cast<std::size_t>(event.cause)), event.frames_lost, event.bytes_discarded,
                      event.rows_dropped, seconds_member("uncertainty_seconds", event.uncertainty)));
    case Event::Type::reconnect:
      return with_length("reconnect", fmt::format(R"(,"frames_lost":{})", event.frames_lost));
    case Event::Type::impossible_value:
      return with_length("impossible_value", fmt::format(R"(,"count":{})", event.count));
    case Event::Type::line_errors:
      return with_length("line_errors", fmt::format(R"(,"count":{})", event.count));
    case Event::Type::clock_step:
      return with_length("clock_step", {});
    case Event::Type::marker:
      return format_event("marker", event.time, marker_members(event));
    case Event::Type::notice:
      break;
  }
  return {};
}

std::string format_totals(const Totals& totals) {
  return fmt::format(R"("frames":{},"frames_lost":{},"bytes_discarded":{},"resyncs":{},"rows_dropped":{},"clipped":{})"
                     R"(,"gaps":{},"reconnects":{},"impossible_values":{},"line_errors":{})",
                     totals.frames, totals.frames_lost, totals.bytes_discarded, totals.resyncs, totals.rows_dropped,
                     totals.clipped, totals.gaps, totals.reconnects, totals.impossible_values, totals.line_errors);
}

std::string format_summary(Time time, const Totals& totals, std::uint64_t rows,
                           const std::map<std::string, int>& warnings, const std::string& error) {
  std::string kinds;
  for (const auto& [kind, lines] : warnings)
    kinds += fmt::format(R"({}"{}":{})", kinds.empty() ? "" : ",", kind, lines);
  return format_event("summary", time,
                      fmt::format(R"(,{},"rows":{},"warnings":{{{}}}{})", format_totals(totals), rows, kinds,
                                  error.empty() ? "" : R"(,"error":)" + json_string(error)));
}

Event unwritten_rows(Time after, std::uint64_t rows, std::string reason) {
  return {.type = Event::Type::gap,
          .time = after,
          .cause = Event::Cause::slow_consumer,
          .rows_dropped = rows,
          .message = std::move(reason)};
}

bool is_loss(const Event& event) {
  return (event.type == Event::Type::gap || event.type == Event::Type::reconnect) && !is_data_fault(event);
}

bool is_data_fault(const Event& event) {
  return event.type == Event::Type::impossible_value || event.type == Event::Type::line_errors ||
         event.cause == Event::Cause::log_removed;
}

void count_loss(const Event& event, Totals& totals) {
  totals.frames_lost += event.frames_lost;
  totals.bytes_discarded += event.bytes_discarded;
  totals.rows_dropped += event.rows_dropped;
  totals.resyncs += event.cause == Event::Cause::damage ? 1 : 0;
  totals.gaps += event.type == Event::Type::gap ? 1 : 0;
  totals.reconnects += event.type == Event::Type::reconnect ? 1 : 0;
  totals.impossible_values += event.type == Event::Type::impossible_value ? event.count : 0;
  totals.line_errors += event.type == Event::Type::line_errors ? event.count : 0;
}

}  // namespace powermeter
