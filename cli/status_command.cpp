#include <memory>

#include <fmt/core.h>

#include "analysis/energy/figures_json.hpp"
#include "analysis/energy/slices.hpp"
#include "analysis/logs/time_spec.hpp"
#include "cli/console.hpp"
#include "cli/setters.hpp"
#include "drivers/base/amounts.hpp"
#include "drivers/base/text.hpp"
#include "service/client/daemon_client.hpp"
#include "service/store/retention.hpp"

namespace powermeter::cli {
namespace {

using TextRows = std::vector<std::vector<std::string>>;

std::string text_in(const Json& json) {
  return json.is_null() ? "" : printable(json.get<std::string>(), 600);
}

std::string time_in(const Json& json) {
  return json.is_null() ? "-" : format_time(Time(to_micros(json.get<double>()))).substr(0, 19) + "Z";
}

std::string trouble_of(const Json& meter) {
  const bool has_store_error = meter.at("store").is_object() && !meter["store"].at("error").is_null();
  return !meter.at("error").is_null() ? text_in(meter["error"])
         : has_store_error            ? "rows are not being stored: " + text_in(meter["store"]["error"])
                                      : "";
}

std::string meters_table(const Json& meters) {
  TextRows rows{{"METER", "STATE", "WATTS", "FRAMES LOST", "FIRST ROW", "LAST ROW", "WHY"}};
  for (const Json& meter : meters) {
    double watts = std::nan("");
    for (const Json& line : meter.at("lines"))
      add_known(watts, line.at("watts").is_null() ? std::nan("") : line["watts"].get<double>());
    const std::uint64_t lost =
        meter.at("frames_lost").get<std::uint64_t>() + meter.at("rows_dropped").get<std::uint64_t>();
    rows.push_back({text_in(meter.at("name")), text_in(meter.at("state")), fixed(watts, 1), std::to_string(lost),
                    time_in(meter.at("first_row")), time_in(meter.at("last_row")), trouble_of(meter)});
  }
  return format_columns(rows);
}

std::string describe_store(const Json& meters) {
  const Json& store = meters.at(0).at("store");
  if (store.is_null()) return "There is no store, so only the last minutes are kept.\n";
  double bytes = 0;
  for (const Json& meter : meters) bytes += meter.at("store").at("bytes").get<double>();
  const service::Retention retention{to_micros(store.at("keep_seconds")), to_micros(store.at("keep_means_seconds")),
                                     store.at("keep_bytes")};
  const Json& days = store.at("days_of_full_rows");
  return fmt::format("The store has {:.3f} GB. It keeps {}.\n{}", bytes / 1e9, retention.describe(),
                     days.is_null() ? "" : service::describe_room(days) + ".\n");
}

int run_status(const std::string& typed, bool wants_json) try {
  const service::HttpUrl url = service::HttpUrl::parse(
      typed.find("://") == std::string::npos ? std::string(http_scheme) + typed : typed, service::default_http_port);
  const Flag never;
  const std::string answer = service::DaemonClient({url.address, {}}, never).health();
  const Json health = Json::parse(answer);

  bool is_well = true;
  std::string text = meters_table(health.at("meters")) + "\n" + describe_store(health["meters"]);
  for (const Json& meter : health["meters"]) is_well = is_well && trouble_of(meter).empty();
  for (const Json& sink : health.at("sinks")) {
    const std::string error = text_in(sink.at("error"));
    is_well = is_well && error.empty();
    text += fmt::format("Pushes to {} {}\n", text_in(sink.at("kind")), error.empty() ? "arrive." : "fail: " + error);
  }
  write_result("-", wants_json ? answer : text);
  return is_well ? success : loss;
} catch (const Json::exception&) {
  throw Error(typed + " does not answer as this version of `powermeter serve` does");
}

}  // namespace

Command status_command() {
  const auto url = std::make_shared<std::string>("127.0.0.1");
  const auto wants_json = std::make_shared<bool>();
  return {"status",
          "List a daemon's meters, their watts, and why any is down",
          {{"Daemon",
            {{"[URL]", "URL", "http://host:port, or only the host (default: this machine, port 6527)", set_text(*url)},
             {"--json", "", "Write the daemon's own answer instead", set_flag(*wants_json)}}}},
          "  powermeter status\n"
          "  powermeter status http://node7:6527",
          [=] { return run_status(*url, *wants_json); }};
}

}  // namespace powermeter::cli
