#include <cmath>

#include <fmt/core.h>

#include "analysis/logs/time_spec.hpp"
#include "analysis/results/event_warnings.hpp"
#include "analysis/results/quality_warnings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/meters/devices.hpp"
#include "service/protocols/api/routes.hpp"
#include "service/store/window_sums.hpp"

namespace powermeter::service {
namespace {

using namespace std::chrono_literals;

/// Those inside others come last.
struct OrderedLines {
  std::vector<Line> lines;
  Overlap overlap;
};

OrderedLines order_lines(const MeterRequest& request, const std::vector<SchemaPtr>& schemas) {
  const OfferedLines offer{.meter = request.meter.name(),
                           .lines = request.chosen_lines(schemas),
                           .reach = schemas.empty() ? Reach::unknown : reach_of(schemas.back()->device)};
  std::vector<std::vector<std::size_t>> order = choose_lines({}, {offer});
  OrderedLines ordered{{}, find_overlap({offer}, order, request.meter.declared_overlap())};
  for (const std::size_t column : order.front()) ordered.lines.push_back(offer.lines[column]);
  return ordered;
}

/// Adds `frames_lost`, `clipped` and the warnings.
void add_quality(const MeterRequest& request, const Span& window, const Figures& figures, const Overlap& overlap,
                 Json& json) {
  std::uint64_t frames_lost = 0;
  std::uint64_t clipped = 0;
  std::vector<Event> faults;
  Micros stepped{};
  request.meter.history().store_events();
  request.meter.history().for_each_event(window, [&](const StoredEvent& stored) {
    if (stored.is_loss()) frames_lost += Loss::of(stored.event).frames_within(window.from, window.to);
    clipped += stored.clipped;
    if (stored.is_clock_followed()) stepped += stored.event.duration;
    if (is_data_fault(stored.event)) faults.push_back(stored.event);
  });

  std::vector<Warning> warnings = overlap.warnings;
  if (!request.parameter("to") && request.meter.health().state == ServedMeter::State::down)
    warnings.push_back(
        {"meter_down", "the meter is down, so the window ends at its last row, " + format_time(window.to)});
  for (Warning& warning : coverage_warnings(figures, overlap.meters, "the window"))
    warnings.push_back(std::move(warning));
  const std::optional<Span> extent = request.meter.history().extent();
  if (figures.total.in_holes > 0 && extent && (window.from < extent->from - 1s || window.to > extent->to))
    warnings.back().text +=
        fmt::format("; the rows run from {} to {}", format_time(extent->from), format_time(extent->to));
  if (stepped != 0us)
    warnings.push_back(
        {"clock_step",
         fmt::format(
             "the clock jumped by {:+.3f} s in or at the window, so its seconds and coverage count time that never was",
             seconds_between({}, Time(stepped)))});
  if (const Time thinned = request.meter.history().means_until(); window.from < thinned)
    warnings.push_back(means_warning(thinned));
  if (frames_lost > 0)
    warnings.push_back({"frames_lost", fmt::format("about {} lost", count_of(frames_lost, "frame"))});
  if (clipped > 0) {
    warnings.push_back(
        {"clipped",
         fmt::format("{} of some line clipped in or within a second of the window; their true watts are not known",
                     count_of(clipped, "reading"))});
  }
  for (Warning& warning : event_warnings(faults, window)) warnings.push_back(std::move(warning));
  for (const std::string& text : request.schemas(window).back()->warnings) warnings.push_back({"sensor", text});
  json.update({{"frames_lost", frames_lost}, {"clipped", clipped}});
  add_warnings(json, warnings);
}

/// What a client needs to apply the energy rule to `samples` by itself.
Json describe_context(const MeterRequest& request, const Span& window) {
  const History& history = request.meter.history();
  const Span context{context_before(history, window.from), context_after(history, window.to)};
  Json lines = Json::array();
  // The rows around the window may have further lines.
  for (const Line& line : request.chosen_lines(request.schemas(context))) {
    Json absences = Json::array();
    for (const Segment& segment :
         history.store() != nullptr ? history.store()->segments(context.from, context.to) : std::vector<Segment>()) {
      if (find_columns(segment.schema->columns, {&line, 1}).front() == no_column)
        absences.push_back({json_time(segment.first - 1us), json_time(segment.last)});
    }
    lines.push_back({{"name", line.name}, {"line", line.number}, {"absent", absences}});
  }
  return {{"from", json_time(context.from)},
          {"to", json_time(context.to)},
          {"lines", lines},
          {"means_until", context.from < history.means_until() ? json_time(history.means_until()) : Json()}};
}

}  // namespace

void answer_energy(const MeterRequest& request) {
  const Span window = request.window();
  if (window.from == window.to) {
    throw InputError(request.parameter("to")
                         ? "the window is empty"
                         : fmt::format("the meter is {}, and has no row after {}",
                                       name_of(request.meter.health().state), format_time(window.from)));
  }
  const auto turn = request.turns.take(request.reply);
  const std::vector<SchemaPtr> schemas = request.schemas(window);
  const auto [lines, overlap] = order_lines(request, schemas);
  const MeterNames& names = overlap.meters.front();
  const MeterSums sums = sum_window(request.meter.history(), window, lines);
  const double seconds = seconds_between(window.from, window.to);
  Figures figures = Figures::of({figures_of(sums, seconds)}, seconds, overlap.meters);
  // The index has the peak only of all lines together.
  if (request.parameter("lines"))
    figures.total.peak_watts = lines.size() == 1 ? figures.meters[0].lines[0].peak_watts : std::nan("");

  if (window.from < request.meter.history().means_until()) forget_extremes(figures);

  Json json{{"from", json_time(window.from)}, {"to", json_time(window.to)}};
  add_figures(json, figures, {&names, 1});
  for (std::size_t index = 0; Json & line : json["lines"]) {
    line["line"] = lines[index++].number;
    line.erase("percentiles");
  }
  json.update({{"rows", sums.rows},
               {"period_seconds", to_seconds(schemas.back()->period())},
               {"context", describe_context(request, window)}});
  add_quality(request, window, figures, overlap, json);
  send_json(request.reply, json);
}

void answer_outline(const MeterRequest& request) {
  const std::size_t points = outline_points(request.target);
  const Span window = request.window();
  const History& history = request.meter.history();
  const OrderedLines chosen = order_lines(request, request.schemas(window));
  const MeterNames& names = chosen.overlap.meters.front();
  // The index has the extremes only of all lines together.
  const bool has_all_lines = names.summed_lines() >= lines_in(history, window).size();
  const auto turn = request.turns.take(request.reply);
  send_outline(request.reply, names, has_all_lines ? history.means_until() : Time::max(),
               [&](const IntervalSums::Emit& visit) { outline_window(history, window, chosen.lines, points, visit); });
}

}  // namespace powermeter::service
