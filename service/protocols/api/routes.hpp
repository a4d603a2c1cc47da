#pragma once

#include "service/page/page_routes.hpp"
#include "service/protocols/api/daemon_state.hpp"
#include "service/protocols/api/turns.hpp"

// The routes under /api/v1/meters. docs/http.md is the reference.

namespace powermeter::service {

/// A request about one meter.
struct MeterRequest {
  ServedMeter& meter;
  const HttpMessage& request;
  const Target& target;
  Reply& reply;
  Turns& turns;              ///< A route takes one before it reads a window.
  std::optional<Span> rows;  ///< As the request came, so that all its times count from the same row.

  [[nodiscard]] std::optional<std::string> parameter(std::string_view name) const;
  /// In one of the ways that `report --from` takes, or "now". Throws `InputError`.
  [[nodiscard]] std::optional<Time> time(std::string_view name) const;

  /// By `from` and `to`. It waits for the window's rows, if they are about to come.
  [[nodiscard]] Span window() const;

  /// Those of the window's rows or, if it has none, the meter's own.
  [[nodiscard]] std::vector<SchemaPtr> schemas(const Span& window) const;

  /// The watts among their columns that `lines` picks.
  [[nodiscard]] std::vector<Line> chosen_lines(const std::vector<SchemaPtr>& schemas) const;
};

Json describe_daemon(const DaemonState& daemon);
Json describe_meter(const DaemonState& daemon, const ServedMeter& meter);

void answer_samples(const MeterRequest& request);
void answer_energy(const MeterRequest& request);
void answer_outline(const MeterRequest& request);
void answer_events(const MeterRequest& request);
void answer_stream(const MeterRequest& request);

/// Takes markers, up to a rate for each meter.
class MarkerEndpoint {
 public:
  void answer(const MeterRequest& request);

 private:
  void spend(const ServedMeter& meter, std::size_t markers);

  struct Allowance {
    Nanos renewed_at{};
    std::size_t left = 0;
  };
  std::mutex mutex_;
  std::map<const ServedMeter*, Allowance> allowances_;
};

/// One object, or one on each line. A marker with no time gets `now`. Throws `InputError`.
std::vector<Event> parse_markers(std::string_view body, Time now);

}  // namespace powermeter::service
