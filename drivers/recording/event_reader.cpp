#include "drivers/recording/event_reader.hpp"

#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <powermeter/error.hpp>

#include "drivers/core/input.hpp"
#include "drivers/core/text.hpp"
#include "drivers/recording/text_input.hpp"

namespace powermeter {
namespace {

using EventJson = nlohmann::ordered_json;

std::chrono::microseconds to_micros(const EventJson& seconds) {
  if (!(std::fabs(seconds.get<double>()) < 1e11)) throw InputError("a time is out of range");
  return std::chrono::microseconds(std::llround(seconds.get<double>() * 1e6));
}

std::uint64_t count_in(const EventJson& event, const char* key) {
  if (!event.contains(key)) return 0;
  if (!event[key].is_number_unsigned()) throw InputError(fmt::format("'{}' is not a count", key));
  return event[key].get<std::uint64_t>();
}

void add_marker(const EventJson& event, LoggedEvents& events) {
  if (events.markers.size() == most_markers) throw InputError("there are more than the limit of 500,000 markers");
  const std::string edge = event.value("edge", "");
  events.markers.push_back({.type = Event::Type::marker,
                            .time = Time(to_micros(event.at("time"))),
                            .message = event.value("label", ""),
                            .edge = edge == "begin" ? Event::Edge::begin
                                    : edge == "end" ? Event::Edge::end
                                                    : Event::Edge::none});
}

/// Returns its type. Those that a later version may add are passed over.
std::string add_event(std::string_view line, LoggedEvents& events) {
  const EventJson event =
      EventJson::parse(line, [](int depth, EventJson::parse_event_t /*event*/, EventJson& /*value*/) {
        if (depth > 8) throw InputError("it is nested too deeply");
        return true;
      });
  std::string type = event.at("type").get<std::string>();
  if (type == "start") {
    if (count_in(event, "format_version") > 1) throw InputError("its format needs a newer powermeter");
    for (const EventJson& warning : event.value("warnings", EventJson::array()))
      events.warnings.insert(printable(warning.get<std::string>(), 400));
    for (const EventJson& row : event.value("calibration", EventJson::array())) {
      if (count_in(row, "line") < 65536) events.number_of_line[row.value("name", "")] = row.value("line", 0);
    }
  } else if (type == "marker") {
    add_marker(event, events);
  } else if (type == "gap" || type == "reconnect") {
    events.losses.push_back(Loss::of({.type = type == "gap" ? Event::Type::gap : Event::Type::reconnect,
                                      .time = Time(to_micros(event.at("time"))),
                                      .duration = to_micros(event.value("seconds", EventJson(0))),
                                      .frames_lost = count_in(event, "frames_lost"),
                                      .rows_dropped = count_in(event, "rows_dropped")}));
  } else if (type == "summary") {
    events.rows += count_in(event, "rows");
    events.clipped += count_in(event, "clipped");
  }
  return type;
}

}  // namespace

Loss Loss::of(const Event& event) {
  const Time from = event.type == Event::Type::reconnect ? event.time - event.duration : event.time;
  return {from, from + event.duration, event.frames_lost + event.rows_dropped};
}

std::uint64_t Loss::frames_within(Time begin, Time end) const {
  if (!touches(begin, end)) return 0;
  if (to <= from || (from >= begin && to <= end)) return frames;
  const double share = seconds_between(std::max(from, begin), std::min(to, end)) / seconds_between(from, to);
  return static_cast<std::uint64_t>(std::ceil(share * std::min(static_cast<double>(frames), 1e18)));
}

void read_events(std::unique_ptr<InputStream> stream, LoggedEvents& events, const EventSink& sink) {
  TextInput input(std::move(stream));
  std::uint64_t number = 0;
  bool is_unfinished = false;
  const auto add = [&](std::string_view line) {
    ++number;
    if (trim(line).empty()) return;
    try {
      const std::string type = add_event(line, events);
      is_unfinished = type == "start" || (is_unfinished && type != "summary");
    } catch (const std::exception& error) {
      const bool is_ours = dynamic_cast<const InputError*>(&error) != nullptr;
      throw InputError(fmt::format("{}, line {}: {}; --events /dev/null goes on without the file", input.name(), number,
                                   is_ours ? error.what() : "'" + printable(trim(line)) + "' is not an event"));
    }
  };
  for (std::string_view lines; !(lines = input.next_lines()).empty();) {
    for (const std::string_view line : split(lines.substr(0, lines.size() - 1), '\n')) add(line);
  }
  const std::string_view last = trim(input.unended_line());
  if (last.empty() || EventJson::accept(last)) {
    add(last);
  } else {
    sink({.message = fmt::format("{}, line {}: the last event is torn, and was dropped", input.name(), number + 1)});
  }
  if (is_unfinished) {
    sink({.message = input.name() + " has no summary: the log is still being written, or its writer was killed"});
  }
}

}  // namespace powermeter
