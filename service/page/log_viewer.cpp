#include "service/page/log_viewer.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/logs/read_ahead.hpp"
#include "analysis/results/event_warnings.hpp"
#include "analysis/results/quality_warnings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/event_format.hpp"

namespace powermeter::service {
namespace {

/// Each meter has a card of its own, so it does not matter how it lies to the others.
MeterNames by_itself(MeterNames names) {
  for (LinePlace& place : names.places) {
    if (!place.is_inside_own_meter) place.inside.clear();
    place.may_overlap = place.may_overlap_in_meter;
  }
  return names;
}

Span window_in(const Target& target, const Span& whole) {
  const auto time = [&](const char* name, Time otherwise) {
    if (!target.query.contains(name)) return otherwise;
    const TimeSpec spec = TimeSpec::parse(target.query.at(name));
    if (spec.base != TimeSpec::Base::epoch) throw InputError(fmt::format("{}: expected Unix seconds or a date", name));
    return Time(spec.offset);
  };
  const Span window{time("from", whole.from), time("to", whole.to)};
  if (window.is_empty()) throw InputError("the window is empty");
  return window;
}

}  // namespace

LogViewer::LogViewer(const ReportRequest& request) {
  LogSet logs(request);
  Time end = Time::min();
  for (LogSet::Meter& log : logs.meters) {
    const std::size_t index = archive_.add_meter(log.names.lines.size(), log.names.summed_lines());
    read_ahead(
        [&] { return logs.read(log); },
        [&](const Slices& slices) { slices.for_each(all_time, [&](const Slice& slice) { archive_.add(slice); }); });
    archive_.end_block();
    end = std::max(end, archive_.extent(index).to);
    const Json start = Json::parse(log.start_event, nullptr, false);
    meters_.push_back({by_itself(log.names), start.is_object() ? start : Json(), logs.losses_by_log[log.log],
                       logs.faults_by_log[log.log]});
  }
  logs.check_limits({logs.begin(), end});
  span_ = {request.from ? logs.limits.from : logs.begin(), request.to ? logs.limits.to : end};
  title_ = logs.title();
  means_until_ = logs.means_until();

  for (const Event& marker : logs.markers) {
    if (marker.edge == Event::Edge::none) markers_.push_back(marker);
  }
  sections_ = logs.sections();
  warnings_ = std::move(logs.warnings);
}

Json LogViewer::describe() const {
  Json json{{"host", title_},
            {"log", {{"from", json_time(span_.from)}, {"to", json_time(span_.to)}}},
            {"time", json_time(span_.to)},
            {"sinks", Json::array()}};
  add_warnings(json, warnings_);
  for (std::size_t index = 0; const Meter& meter : meters_) {
    const Span extent = archive_.extent(index++);
    json["meters"].push_back({{"name", meter.names.meter},
                              {"state", "recorded"},
                              {"port", meter.setup.is_null() ? "" : meter.setup.value("port", Json(""))},
                              {"first_row", json_time(extent.from)},
                              {"last_row", json_time(extent.to)},
                              {"lines", Json::array()},
                              {"warnings", Json::array()},
                              {"setup", meter.setup}});
  }
  return json;
}

Json LogViewer::energy(std::size_t meter, const Span& window) const {
  const Meter& own = meters_[meter];
  MeterSums sums(own.names.lines.size());
  archive_.walk(meter, window, window.length(), [&](const MeterSums& part) { sums.merge(part); });
  const double seconds = seconds_between(window.from, window.to);
  Figures figures = Figures::of({figures_of(sums, seconds)}, seconds, {&own.names, 1});
  std::vector<Warning> warnings = coverage_warnings(figures, {&own.names, 1}, "the window");
  if (window.from < means_until_) {
    forget_extremes(figures);
    warnings.push_back(means_warning(means_until_));
  }
  for (Warning& warning : event_warnings(own.faults, window)) warnings.push_back(std::move(warning));
  std::uint64_t frames_lost = 0;
  for (const Loss& loss : own.losses) frames_lost += loss.frames_within(window.from, window.to);
  Json json{{"from", json_time(window.from)}, {"to", json_time(window.to)}};
  add_figures(json, figures, {&own.names, 1});
  json.update({{"frames_lost", frames_lost}, {"clipped", figures.total.clipped}});
  add_warnings(json, warnings);
  return json;
}

std::string LogViewer::events(const Meter& meter, const Span& window) const {
  std::string text;
  const auto add_edge = [&](Time time, const std::string& name, Event::Edge edge) {
    text += format_event({.type = Event::Type::marker, .time = time, .message = name, .edge = edge});
  };
  for (const Sections::Section& section : sections_) {
    for (const Span& span : section.spans) {
      if (overlap_of(span, window).is_empty()) continue;
      add_edge(span.from, section.name, Event::Edge::begin);
      if (span.to != Time::max()) add_edge(span.to, section.name, Event::Edge::end);
    }
  }
  for (const Event& marker : markers_) {
    if (marker.time >= window.from && marker.time <= window.to) text += format_event(marker);
  }
  for (const Loss& loss : meter.losses) {
    if (loss.touches(window.from, window.to))
      text += format_event(
          {.type = Event::Type::gap, .time = loss.from, .duration = loss.to - loss.from, .frames_lost = loss.frames});
  }
  return text;
}

void LogViewer::answer(const HttpMessage& request, Reply& reply) const {
  const Target target = Target::parse(request.target);
  if (answer_with_page(request, target, reply)) return;
  require_method(request, "GET", reply);
  const std::vector<std::string>& path = target.path;
  const bool is_about_meters = path.size() >= 3 && path[0] == "api" && path[1] == "v1" && path[2] == "meters";
  if (is_about_meters && path.size() == 3) return send_json(reply, describe());
  const auto is_named = [&](const Meter& meter) {
    return is_about_meters && path.size() == 5 && meter.names.meter == path[3];
  };
  const auto meter = std::find_if(meters_.begin(), meters_.end(), is_named);
  const std::string_view route = meter == meters_.end() ? "" : std::string_view(path[4]);
  const auto index = static_cast<std::size_t>(meter - meters_.begin());
  const Span window = window_in(target, span_);
  if (route == "energy") return send_json(reply, energy(index, window));
  if (route == "events") return reply.send(200, json_lines_type, events(*meter, window));
  if (route != "outline") throw HttpError(404, "there is no such route; a log has energy, outline and events");
  const std::size_t points = outline_points(target);
  send_outline(reply, meter->names, means_until_, [&](const IntervalSums::Emit& visit) {
    join_into_outline(window, points, visit,
                      [&](Micros grain, const IntervalSums::Emit& add) { archive_.walk(index, window, grain, add); });
  });
}

}  // namespace powermeter::service
