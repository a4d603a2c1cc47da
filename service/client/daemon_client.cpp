#include "service/client/daemon_client.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "drivers/base/json_depth.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/event_format.hpp"

namespace powermeter::service {
namespace {

using Answer = nlohmann::json;

std::string bearer() {
  const std::string token = token_from_environment(token_variable);
  return token.empty() ? "" : "Bearer " + token;
}

Micros micros_in(const Answer& seconds) {
  return to_micros(std::clamp(seconds.get<double>(), 0.0, 1e11));
}

/// Gives `read` the parsed text, and words any surprise in it.
template <typename Read>
auto read_answer(const std::string& text, const std::string& url, Read read) try {
  return read(Answer::parse(shallow_json(text)));
} catch (const Answer::exception&) {
  throw Error(fmt::format("{} does not answer as `powermeter serve` does; is that its HTTP port?", url));
}

}  // namespace

MeterAddress MeterAddress::parse(std::string_view text) {
  const HttpUrl url = HttpUrl::parse(text, default_http_port);
  std::string_view name = std::string_view(url.target).substr(1);
  if (name.ends_with('/')) name.remove_suffix(1);
  if (name.empty()) {
    throw InputError(
        fmt::format("{0} names no meter; write {0}/NAME. Its page in a browser shows the names", url.origin()));
  }
  return {url.address, percent_decode(name)};
}

std::string MeterAddress::url() const {
  return fmt::format("{}{}/{}", http_scheme, daemon.host_and_port(), printable(meter, 100));
}

DaemonClient::DaemonClient(MeterAddress address, const Flag& stop, Nanos timeout)
    : url_(address.url()),
      meter_path_("/api/v1/meters/" + percent_encode(address.meter)),
      timeout_(timeout),
      http_(std::move(address.daemon), bearer(), stop) {}

void DaemonClient::fail(const Error& error) const {
  if (error.code() != "port_absent") throw PortAbsent(fmt::format("{}: {}", url_, error.what()));
  throw PortAbsent(fmt::format("{}; is `powermeter serve` running there? Other hosts need its --allow", error.what()));
}

void DaemonClient::ask(std::string_view method, const std::string& target, std::string_view body) {
  int status = 0;
  try {
    status = http_.ask(method, target, body, timeout_);
  } catch (const Error& error) {
    fail(error);
  }
  if (status / 100 == 2) return;
  if (status == 401) {
    throw Error(fmt::format("{} {} ${}", url_, bearer().empty() ? "needs its token; put it in" : "refuses the token in",
                            token_variable));
  }
  const std::string text = read_all();
  if (status == 502 || status == 504) throw PortAbsent(fmt::format("{}: {}", url_, reason_phrase(status)));
  const std::string message = read_answer(text, url_, [&](const Answer& json) {
    return fmt::format("{}: {}", url_, printable(json.at("error").get<std::string>(), 600));
  });
  if (status == 400 || status == 404) throw InputError(message);
  if (status == 503) throw PortAbsent(message);
  throw Error(message);
}

std::string DaemonClient::read_all() try { return http_.read_all(timeout_); } catch (const Error& error) {
  fail(error);
}

std::string DaemonClient::read(Nanos timeout) try { return http_.read(timeout); } catch (const Error& error) {
  fail(error);
}

void DaemonClient::open(const std::string& route) {
  ask("GET", meter_path_ + "/" + route);
}

std::string DaemonClient::health() {
  ask("GET", "/api/v1/meters");
  return read_all();
}

MeterInfo DaemonClient::info() {
  ask("GET", meter_path_);
  return read_answer(read_all(), url_, [&](const Answer& json) {
    MeterInfo info{.setup = {}, .error = {}, .rows = {}, .delay = micros_in(json.at("delay_seconds"))};
    if (!json.at("setup").is_null()) info.setup = json["setup"].dump();
    info.has_store = !json.at("store").is_null();
    if (!json.at("error").is_null()) info.error = printable(json["error"].get<std::string>(), 600);
    if (!json.at("last_row").is_null())
      info.rows = {Time(micros_in(json.at("first_row"))), Time(micros_in(json.at("last_row")))};
    return info;
  });
}

WindowFacts DaemonClient::facts(const Span& window, std::string_view lines) {
  open("energy?" + window_query(window) + lines_query(lines));
  return read_answer(read_all(), url_, [&](const Answer& json) {
    if (!json.contains("context")) throw Error(url_ + " is an older daemon; upgrade it");
    const Answer& context = json["context"];
    WindowFacts facts{{},
                      std::max(micros_in(json.at("period_seconds")), Micros(1)),
                      {Time(micros_in(context.at("from"))), Time(micros_in(context.at("to")))}};
    if (context.value("means_until", Answer()).is_number()) {
      facts.means_until = Time(micros_in(context["means_until"]));
      facts.period = std::max<Micros>(facts.period, std::chrono::seconds(1));
    }
    for (const Answer& line : context.at("lines")) {
      for (const Answer& span : line.at("absent"))
        facts.absences.spans.push_back(
            {facts.lines.size(), {Time(micros_in(span.at(0))), Time(micros_in(span.at(1)))}});
      const auto holds_it = [&](const Answer& figures) {
        return figures.at("name") == line.at("name") && figures.contains("inside");
      };
      if (std::none_of(json.at("lines").begin(), json.at("lines").end(), holds_it))
        facts.summed.push_back(facts.lines.size());
      facts.lines.push_back({line.at("line"), line.at("name"), {}});
    }
    for (std::size_t index = 0; const Answer& warning : json.at("warnings"))
      facts.warnings.push_back({json.at("warning_codes").at(index++), printable(warning.get<std::string>(), 600)});
    return facts;
  });
}

TextSlices DaemonClient::slices(const WindowFacts& facts, std::string_view lines) {
  open(samples_route(facts, lines));
  return {[this] { return read(usual_timeout); }, facts.lines.size(), facts.period, true, facts.absences,
          facts.means_until.has_value()};
}

std::vector<Line> DaemonClient::current_lines(const MeterInfo& info, std::string_view lines) {
  if (!info.rows)
    throw PortAbsent(fmt::format("{} has no rows yet{}{}", url_, info.error.empty() ? "" : ": ", info.error));
  open("energy?" + window_query({info.rows->to - Micros(1), info.rows->to}) + lines_query(lines));
  return read_answer(read_all(), url_, [](const Answer& json) {
    std::vector<Line> found;
    for (const Answer& line : json.at("lines")) found.push_back({line.at("line"), line.at("name"), {}});
    return found;
  });
}

ClockLink DaemonClient::measure_clock(const HostClock& clock, int round_trips) {
  ClockLink best{.round_trip = std::chrono::microseconds::max()};
  for (int trip = 0; trip < round_trips; ++trip) {
    const Time asked = to_time(clock.now());
    ask("GET", "/api/v1/clock");
    const std::string text = read_all();
    const auto round_trip = to_time(clock.now()) - asked;
    const Time theirs(read_answer(text, url_, [](const Answer& json) { return micros_in(json.at("time")); }));
    if (round_trip < best.round_trip) best = {theirs - (asked + round_trip / 2), round_trip};
  }
  return best;
}

bool DaemonClient::post_markers(std::span<const Event> markers) {
  bool is_marked = false;
  while (!markers.empty()) {
    std::string body;
    for (; !markers.empty() && body.size() < HttpParser::largest_request_body_bytes - 2048;
         markers = markers.subspan(1))
      body += format_event(markers.front());
    ask("POST", meter_path_ + "/markers", body);
    is_marked =
        read_answer(read_all(), url_, [](const Answer& json) { return json.at("hardware") == true; }) || is_marked;
  }
  return is_marked;
}

std::string window_query(const Span& window) {
  return fmt::format("from={}&to={}", format_seconds(window.from), format_seconds(window.to));
}

std::string samples_route(const WindowFacts& facts, std::string_view lines) {
  // With no list there would be other quantities too.
  std::string numbers;
  for (const Line& line : facts.lines) numbers += fmt::format("{}{}", numbers.empty() ? "" : ",", line.number);
  return "samples?" + window_query(facts.context) + lines_query(lines.empty() ? numbers : lines);
}

std::string lines_query(std::string_view lines) {
  return lines.empty() ? "" : "&lines=" + percent_encode(lines);
}

}  // namespace powermeter::service
