#pragma once

#include "service/api/site.hpp"
#include "service/http/server.hpp"
#include "service/http/url.hpp"

// The routes under /api/v1/meters. docs/http.md is the reference.

namespace powermeter::service {

inline constexpr std::string_view json_lines_type = "application/x-ndjson";

/// A request about one meter.
struct Call {
  ServedMeter& meter;
  const HttpMessage& request;
  const Target& target;
  Reply& reply;
  std::optional<Span> rows;  ///< As the request came, so that all its times count from the same row.

  [[nodiscard]] std::optional<std::string> parameter(std::string_view name) const;
  /// In one of the ways that `report --from` takes, or "now". Throws `InputError`.
  [[nodiscard]] std::optional<Time> time(std::string_view name) const;
};

std::string describe_site(const Site& site);
std::string describe_meter(const ServedMeter& meter);

void answer_samples(const Call& call);
void answer_energy(const Call& call);
void answer_outline(const Call& call);
void answer_events(const Call& call);
void answer_stream(const Call& call);

/// Takes markers, up to a rate for each meter.
class MarkerDesk {
 public:
  void answer(const Call& call);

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
