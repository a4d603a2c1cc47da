#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "analysis/logs/time_spec.hpp"
#include "bindings/sections/trace.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/marker_channel.hpp"
#include "service/protocols/api/routes.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_markers_an_hour = 100000;

Event parse_marker(std::string_view text, Time now) {
  const auto is_flat = [](int depth, nlohmann::json::parse_event_t /*event*/, nlohmann::json& /*value*/) {
    if (depth > 1) throw InputError("a marker holds no lists or objects");
    return true;
  };
  const nlohmann::json json = nlohmann::json::parse(text, is_flat, false);
  if (!json.is_object()) throw InputError(R"(expected JSON such as {"label": "solve", "edge": "begin"})");
  Event marker{.type = Event::Type::marker, .time = now};
  for (const auto& [key, value] : json.items()) {
    if (key == "label" && value.is_string()) {
      marker.message = value.get<std::string>();
    } else if (key == "edge" && (value == "begin" || value == "end")) {
      marker.edge = value == "begin" ? Event::Edge::begin : Event::Edge::end;
    } else if (key == "time" && value.is_number() && value >= 0 && value < 1e11) {
      marker.time = Time(to_micros(value.get<double>()));
    } else if (key == "hardware" && value.is_boolean()) {
      marker.is_hardware = value.get<bool>();
    } else if (key != "type" || value != "marker") {
      throw InputError(
          fmt::format("'{}': a marker has a label, and may have an edge (begin or end), a time in Unix "
                      "seconds, and hardware (true or false)",
                      printable(key)));
    }
  }
  if (marker.message.empty() && marker.edge != Event::Edge::end && !marker.is_hardware)
    throw InputError("a marker needs a label");
  check_label(marker.message);
  return marker;
}

}  // namespace

std::vector<Event> parse_markers(std::string_view body, Time now) {
  if (trim(body).empty() || nlohmann::json::accept(body)) return {parse_marker(body, now)};
  std::vector<Event> markers;
  for (const std::string_view line : split(body, '\n')) {
    if (!line.empty()) markers.push_back(parse_marker(line, now));
  }
  return markers;
}

void MarkerEndpoint::answer(const MeterRequest& request) {
  const Time now = request.meter.now();
  std::vector<Event> markers = parse_markers(request.request.body, now);
  if (!request.rows) throw HttpError(503, request.meter.name() + " has sent no rows yet");
  for (const Event& marker : markers) {
    if (marker.time >= std::min(request.rows->from, now) - 1min && marker.time <= now + 1min) continue;
    throw InputError(fmt::format("time: {} is not between the first row, {}, and now", format_time(marker.time),
                                 format_time(request.rows->from)));
  }
  if (!request.meter.history().has_room_for_markers(markers.size()))
    throw HttpError(
        429, "that is over the limit of 100,000 markers in memory; a --store that can be written has no such limit");
  spend(request.meter, markers.size());

  const auto asks_hardware = [](const Event& marker) { return marker.is_hardware; };
  const bool is_marked = std::any_of(markers.begin(), markers.end(), asks_hardware) && request.meter.mark();
  for (Event& marker : markers) {
    if (std::exchange(marker.is_hardware, false) && marker.message.empty() && marker.edge == Event::Edge::none)
      continue;
    request.meter.history().add(StoredEvent::of(marker));
  }
  const bool is_stored = request.meter.history().store_events() && request.meter.history().store() != nullptr;
  send_json(request.reply, {{"time", json_time(markers.back().time)}, {"stored", is_stored}, {"hardware", is_marked}},
            201);
}

void MarkerEndpoint::spend(const ServedMeter& meter, std::size_t markers) {
  const std::lock_guard lock(mutex_);
  Allowance& allowance = allowances_[&meter];
  if (boot_time() >= allowance.renewed_at) allowance = {boot_time() + 1h, most_markers_an_hour};
  if (markers > allowance.left) throw HttpError(429, "that is over the limit of 100,000 markers an hour for one meter");
  allowance.left -= markers;
}

}  // namespace powermeter::service
