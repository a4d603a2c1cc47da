#include "drivers/recording/event_reader.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <powermeter/error.hpp>

#include "drivers/base/json_depth.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/event_format.hpp"
#include "drivers/recording/text_input.hpp"

namespace powermeter {
namespace {

using EventJson = nlohmann::ordered_json;

std::chrono::microseconds micros_in(const EventJson& seconds) {
  if (!(std::fabs(seconds.get<double>()) < 1e11)) throw InputError("a time is out of range");
  return to_micros(seconds.get<double>());
}

std::uint64_t count_in(const EventJson& event, const char* key) {
  if (!event.contains(key)) return 0;
  if (!event[key].is_number_unsigned()) throw InputError(fmt::format("'{}' is not a count", key));
  return event[key].get<std::uint64_t>();
}

Event event_in(const EventJson& json, std::string_view type) {
  Event event{.time = Time(micros_in(json.at("time")))};
  if (type == "marker") {
    const std::string edge = json.value("edge", "");
    event.type = Event::Type::marker;
    event.message = json.value("label", "");
    event.edge = edge == "begin" ? Event::Edge::begin : edge == "end" ? Event::Edge::end : Event::Edge::none;
    event.is_hardware = json.value("hardware", EventJson()) == true;
    return event;
  }
  if (type == "gap") event.type = Event::Type::gap;
  if (type == "reconnect") event.type = Event::Type::reconnect;
  if (type == "clock_step") event.type = Event::Type::clock_step;
  if (type == "impossible_value") event.type = Event::Type::impossible_value;
  if (type == "line_errors") event.type = Event::Type::line_errors;
  const auto* const cause = std::find(cause_names.begin(), cause_names.end(), json.value("cause", ""));
  if (cause != cause_names.end()) event.cause = static_cast<Event::Cause>(cause - cause_names.begin());
  event.duration = micros_in(json.value("seconds", EventJson(0)));
  event.frames_lost = count_in(json, "frames_lost");
  event.bytes_discarded = count_in(json, "bytes_discarded");
  event.rows_dropped = count_in(json, "rows_dropped");
  event.count = count_in(json, "count");
  event.uncertainty = micros_in(json.value("uncertainty_seconds", EventJson(0)));
  event.message = json.value("message", "");
  return event;
}

void check_version(const EventJson& start) {
  if (count_in(start, "format_version") > 1) throw InputError("its format needs a newer powermeter");
}

/// Returns its type. Those that a later version may add are passed over.
std::string add_event(std::string_view line, LoggedEvents& events, std::uint64_t& clipped_so_far) {
  const EventJson event = EventJson::parse(shallow_json(line));
  std::string type = event.at("type").get<std::string>();
  auto& leads = events.clock.leads;
  if (type == "start") {
    check_version(event);
    if (events.start.empty()) events.start = line;
    if (events.device.empty()) events.device = event.value("device", "");
    const Micros lead = micros_in(event.value("clock_step_seconds", EventJson(0)));
    if (lead != (leads.empty() ? Micros(0) : leads.back().second)) leads.emplace_back(event_in(event, type).time, lead);
    for (const EventJson& warning : event.value("warnings", EventJson::array()))
      events.warnings.insert(printable(warning.get<std::string>(), 400));
    for (const EventJson& row : event.value("calibration", EventJson::array())) {
      if (count_in(row, "line") < 65536) events.number_of_line[row.value("name", "")] = row.value("line", 0);
    }
  } else if (type == "marker") {
    if (events.markers.size() == most_markers) throw InputError("there are more than the limit of 500,000 markers");
    events.markers.push_back(event_in(event, type));
  } else if (type == "gap" || type == "reconnect" || type == "impossible_value" || type == "line_errors") {
    const Event trouble = event_in(event, type);
    is_loss(trouble) ? events.losses.push_back(Loss::of(trouble)) : events.faults.push_back(trouble);
  } else if (type == "clock_step") {
    const Event step = event_in(event, type);
    leads.emplace_back(step.time, step.duration + (leads.empty() ? Micros(0) : leads.back().second));
  } else if (type == "clipping") {
    events.clipped += count_in(event, "clipped");
    clipped_so_far += count_in(event, "clipped");
  } else if (type == "summary") {
    events.rows += count_in(event, "rows");
    const std::uint64_t clipped = count_in(event, "clipped");
    events.clipped += clipped - std::min(clipped, std::exchange(clipped_so_far, 0));
  }
  return type;
}

std::string describe_bad_event(std::string_view line, const std::exception& error) {
  const bool is_ours = dynamic_cast<const InputError*>(&error) != nullptr;
  return is_ours ? error.what() : "'" + printable(trim(line)) + "' is not an event";
}

}  // namespace

LoggedEvent parse_event(std::string_view line) try {
  const EventJson json = EventJson::parse(shallow_json(line));
  const std::string type = json.at("type").get<std::string>();
  if (type == "start") check_version(json);
  return {type, event_in(json, type), count_in(json, "clipped"),
          json.contains("follows") ? std::optional(Time(micros_in(json["follows"]))) : std::nullopt};
} catch (const std::exception& error) {
  throw InputError(describe_bad_event(line, error));
}

/// A time that the wall clock skipped is that of the step, and one that it repeated is the later.
Time ClockSteps::on_rows(Time wall) const {
  if (wall == Time::max()) return wall;
  Time end = Time::max();
  for (auto lead = leads.rbegin(); lead != leads.rend(); end = lead++->first) {
    if (wall - lead->second >= lead->first) return std::min(wall - lead->second, end);
  }
  return std::min(wall, end);
}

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

bool read_events(std::unique_ptr<InputStream> stream, LoggedEvents& events, const EventSink& sink) {
  TextInput input(std::move(stream));
  std::uint64_t number = 0;
  std::uint64_t clipped_so_far = 0;
  bool is_unfinished = false;
  const auto add = [&](std::string_view line) {
    ++number;
    if (trim(line).empty()) return;
    try {
      const std::string type = add_event(line, events, clipped_so_far);
      is_unfinished = type == "start" || (is_unfinished && type != "summary");
    } catch (const std::exception& error) {
      throw InputError(fmt::format("{}, line {}: {}; --events /dev/null goes on without the file", input.name(), number,
                                   describe_bad_event(line, error)));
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
  return !is_unfinished;
}

}  // namespace powermeter
