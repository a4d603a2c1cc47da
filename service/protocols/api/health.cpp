#include "service/protocols/api/routes.hpp"

namespace powermeter::service {
namespace {

Json object_of(const std::string& members) {
  return Json::parse("{" + members + "}");
}

Json describe_store(const Store* store, const Json& limits) {
  if (store == nullptr) return {};
  const Store::Health health = store->health();
  Json json{{"bytes", health.bytes},
            {"rows_dropped", health.rows_unstored},
            {"error", text_or_null(health.failure)},
            {"means_until", health.means_until ? json_time(*health.means_until) : Json()}};
  json.update(limits);
  return json;
}

/// They are shared by all meters.
Json describe_limits(const DaemonState& daemon) {
  if (!daemon.housekeeper) return {};
  const Retention retention = daemon.housekeeper->retention();
  return {{"keep_seconds", json_time(Time(retention.keep))},
          {"keep_means_seconds", json_time(Time(retention.keep_means))},
          {"keep_bytes", retention.bytes},
          {"days_of_full_rows", json_number(daemon.housekeeper->days_of_rows().value_or(std::nan("")), 3)}};
}

Json describe_meter(const ServedMeter& meter, const Json& limits) {
  const ServedMeter::Health health = meter.health();
  const std::optional<Span> extent = meter.history().extent();
  const std::vector<Line> lines = health.schema ? health.schema->lines() : std::vector<Line>();
  const ServedMeter::Recent recent = meter.recent(meter.now(), lines);
  Json json{{"name", meter.name()},
            {"state", name_of(health.state)},
            {"error", text_or_null(health.message)},
            {"port", meter.port()},
            {"first_row", extent ? json_time(extent->from) : Json()},
            {"last_row", extent ? json_time(extent->to) : Json()},
            {"frames_per_second", json_number(recent.frames_per_second, 5)},
            {"delay_seconds", to_seconds(meter.usual_delay())},
            {"lines", Json::array()}};
  EnergyCounters::Counts counts = meter.counters().at(extent.value_or(Span{}).to);
  for (std::size_t index = 0; const Line& line : lines) {
    json["lines"].push_back({{"name", line.name},
                             {"line", line.number},
                             {"watts", json_number(recent.sums.lines[index++].mean_watts(), 7)},
                             {"joules", json_number(counts[line.name].net_joules())}});
  }
  json.update(object_of(format_totals(health.totals)));
  json.update({{"warnings", health.warnings},
               {"store", describe_store(meter.history().store(), limits)},
               {"setup", health.schema ? object_of(health.schema->origin) : Json()}});
  return json;
}

}  // namespace

Json describe_meter(const DaemonState& daemon, const ServedMeter& meter) {
  return describe_meter(meter, describe_limits(daemon));
}

Json describe_daemon(const DaemonState& daemon) {
  Json json{{"host", daemon.host},
            {"version", POWERMETER_VERSION},
            {"time", json_time(daemon.now())},
            {"meters", Json::array()},
            {"sinks", Json::array()}};
  const Json limits = describe_limits(daemon);
  for (const ServedMeter* const meter : daemon.meters.served())
    json["meters"].push_back(describe_meter(*meter, limits));
  for (const Pusher& pusher : daemon.pushers) {
    const Pusher::Health health = pusher.health();
    json["sinks"].push_back({{"kind", pusher.kind()},
                             {"error", text_or_null(health.failure)},
                             {"caught_up", json_time(health.caught_up)},
                             {"skipped_seconds", json_number(health.skipped_seconds)},
                             {"rejected_batches", health.rejected_batches}});
  }
  return json;
}

}  // namespace powermeter::service
