#include "service/protocols/api/api.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"

namespace powermeter::service {
namespace {

struct MeterRoute {
  std::string_view name;
  std::string_view parameters;
  void (*answer)(const MeterRequest&);
};

constexpr std::array<MeterRoute, 5> meter_routes{{
    {"stream", "from", answer_stream},
    {"samples", "from, to, lines, sum, every", answer_samples},
    {"energy", "from, to, lines", answer_energy},
    {"outline", "from, to, lines, points", answer_outline},
    {"events", "from, to, sections", answer_events},
}};

/// A mistake in a parameter's name must not quietly give another window.
void require_known(const Target& target, std::string_view parameters) {
  const std::vector<std::string_view> known = split(parameters, ',');
  for (const auto& [key, value] : target.query) {
    if (key.empty() || std::count(known.begin(), known.end(), key) == 0) {
      throw InputError(fmt::format("there is no parameter '{}' here{}{}", printable(key),
                                   parameters.empty() ? "" : ", only ", parameters));
    }
    if (value.empty()) throw InputError(key + ": expected a value");
  }
}

/// A browser lets any site's page post to this machine.
void require_own_origin(const HttpMessage& request) {
  const std::string_view origin = request.header("origin");
  const bool is_own = origin.empty() || to_lower(origin).ends_with("//" + to_lower(request.header("host")));
  if (is_own && !request.header("sec-fetch-site").ends_with("-site")) return;
  throw HttpError(403, "another site's page may not set markers");
}

[[noreturn]] void refuse_route() {
  throw HttpError(404, "there is no such route; see /api/v1/meters, /metrics and /");
}

}  // namespace

bool Api::has_token(const HttpMessage& request) const {
  constexpr std::string_view scheme = "bearer ";
  const std::string_view header = request.header("authorization");
  const bool is_bearer = to_lower(header.substr(0, scheme.size())) == scheme;
  const std::string_view given = is_bearer ? trim(header.substr(scheme.size())) : "";
  // In a time that tells nothing of where they differ.
  std::size_t difference = given.size() ^ token_.size();
  for (std::size_t at = 0; at < token_.size(); ++at)
    difference |= static_cast<unsigned char>(token_[at] ^ (at < given.size() ? given[at] : 0));
  return token_.empty() || difference == 0;
}

void Api::answer(const HttpMessage& request, const IpAddress& own_address, Reply& reply) {
  const Target target = Target::parse(request.target);
  const std::vector<std::string>& path = target.path;
  // A page of another site has no token. Scrapes may come by any alias.
  const bool is_scrape = path.size() == 1 && path[0] == "metrics";
  if (const std::string_view host = request.header("host");
      token_.empty() && !(is_scrape && admits_other_hosts_) && !host_names_.has(host, own_address)) {
    throw HttpError(
        403, fmt::format("'{0}' is no name of this machine; if it should be, start the daemon with --allow-host {0}",
                         printable(HostNames::name_in(host), 255)));
  }
  const bool may_read = has_token(request);
  if (!may_read) reply.add_header("WWW-Authenticate", "Bearer");
  // The page holds no data, and asks for the token itself.
  if (answer_with_page(request, target, reply, may_read ? 200 : 401)) return;
  if (!may_read) throw HttpError(401, "this daemon needs its token, as in `Authorization: Bearer TOKEN`");

  if (is_scrape) {
    require_method(request, "GET", reply);
    return reply.send(200, "text/plain; version=0.0.4; charset=utf-8", metrics_.scrape());
  }
  if (path.size() < 3 || path.size() > 5 || path[0] != "api" || path[1] != "v1") refuse_route();
  if (path[2] == "meters" && path.size() > 3) return answer_about_meter(request, target, reply);
  if (path.size() > 3 || (path[2] != "meters" && path[2] != "clock")) refuse_route();
  require_method(request, "GET", reply);
  require_known(target, {});
  if (path[2] == "meters") return send_json(reply, describe_daemon(daemon_));
  send_json(reply,
            {{"step_seconds", json_number(daemon_.clock_step_seconds(), 9)}, {"time", json_time(daemon_.now())}});
}

void Api::answer_about_meter(const HttpMessage& request, const Target& target, Reply& reply) {
  ServedMeter* const meter = find_meter(daemon_.meters.served(), target.path[3]);
  if (meter == nullptr) {
    const std::string names = join(daemon_.meters.served(), ", ", &ServedMeter::name);
    throw HttpError(404, fmt::format("there is no meter '{}', only {}", printable(target.path[3]), names));
  }
  const std::string_view name = target.path.size() > 4 ? std::string_view(target.path[4]) : "";
  const auto* const route =
      std::find_if(meter_routes.begin(), meter_routes.end(), [&](const MeterRoute& any) { return any.name == name; });
  if (route == meter_routes.end() && !name.empty() && name != "markers") refuse_route();
  require_method(request, name == "markers" ? "POST" : "GET", reply);
  require_known(target, route == meter_routes.end() ? "" : route->parameters);
  if (!meter->await_start().has_history) throw HttpError(503, "the store is still being opened; try again");
  const MeterRequest asked{
      *meter, request, target, reply, name == "energy" ? sums_ : downloads_, meter->history().extent()};
  if (name == "markers") {
    require_own_origin(request);
    return markers_.answer(asked);
  }
  name.empty() ? send_json(reply, describe_meter(daemon_, *meter)) : route->answer(asked);
}

}  // namespace powermeter::service
