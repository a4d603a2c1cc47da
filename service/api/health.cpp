#include "service/api/json.hpp"
#include "service/api/routes.hpp"

namespace powermeter::service {
namespace {

std::string text_or_null(const std::string& text) {
  return text.empty() ? "null" : json_string(text);
}

std::string describe_lines(const ServedMeter& meter, const LayoutPtr& layout) {
  const std::vector<Line> lines = layout ? layout->setup.distinct_lines() : std::vector<Line>();
  std::vector<double> watts = meter.recent_watts(meter.now());
  if (watts.size() != lines.size()) watts.assign(lines.size(), std::nan(""));
  const std::optional<EnergyCounters> counters = meter.history().counters_at(Time::max());
  std::size_t index = 0;
  return json_array(lines, [&](const Line& line) {
    const double joules = counters && counters->layout() == layout ? counters->lines()[index].net_joules() : 0;
    return fmt::format(R"({{"name":{},"line":{},"watts":{},"joules":{}}})", json_string(line.name), line.number,
                       json_number(watts[index++], 7), json_number(joules));
  });
}

std::string describe_store(const Store* store) {
  if (store == nullptr) return "null";
  const Store::Health health = store->health();
  return fmt::format(R"({{"bytes":{},"rows_dropped":{},"error":{}}})", health.bytes, health.rows_unstored,
                     text_or_null(health.failure));
}

}  // namespace

std::string describe_meter(const ServedMeter& meter) {
  const ServedMeter::Health health = meter.health();
  const std::optional<Span> extent = meter.history().extent();
  const double period = meter.history().period_seconds();
  return fmt::format(
      R"({{"name":{},"state":"{}","error":{},"port":{},"first_row":{},"last_row":{},"frames_per_second":{},)"
      R"("delay_seconds":{},"lines":{},{},"warnings":{},"store":{},"setup":{}}})",
      json_string(meter.name()), name_of(health.state), text_or_null(health.message), json_string(meter.port()),
      extent ? format_seconds(extent->from) : "null", extent ? format_seconds(extent->to) : "null",
      json_number(health.state == ServedMeter::State::streaming ? 1 / period : 0, 5),
      format_seconds(meter.usual_delay()), describe_lines(meter, health.layout), format_totals(health.totals),
      json_array(health.warnings, json_string), describe_store(meter.history().store()),
      health.layout ? "{" + health.layout->description + "}" : "null");
}

std::string describe_site(const Site& site) {
  const auto describe_pusher = [&](const Pusher& pusher) {
    const Pusher::Health health = pusher.health();
    return fmt::format(R"({{"kind":"{}","error":{},"caught_up":{},"skipped_seconds":{},"rejected_batches":{}}})",
                       pusher.kind(), text_or_null(health.failure), format_seconds(health.caught_up),
                       json_number(health.skipped_seconds), health.rejected_batches);
  };
  return fmt::format(R"({{"host":{},"version":"{}","time":{},"meters":{},"sinks":{}}})", json_string(site.host),
                     POWERMETER_VERSION, format_seconds(site.now()), json_array(site.meters, describe_meter),
                     json_array(site.pushers, describe_pusher));
}

}  // namespace powermeter::service
