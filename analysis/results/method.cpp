#include "analysis/results/method.hpp"

#include <sys/utsname.h>

#include <cmath>
#include <fstream>

#include <boost/crc.hpp>
#include <fmt/core.h>

#include "analysis/logs/time_spec.hpp"
#include "drivers/base/directory.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/meters/devices.hpp"

namespace powermeter {
namespace {

Json member_of(const Json& object, const char* key) {
  return object.contains(key) ? object[key] : Json();
}

/// Empty for null, or a member that is not there.
std::string member_text(const Json& object, const char* key) {
  const Json value = member_of(object, key);
  return value.is_string()   ? printable(value.get<std::string>(), 200)
         : value.is_number() ? fmt::format("{:g}", value.get<double>())
                             : "";
}

/// The member between `before` and `after`, or nothing at all.
std::string clause(std::string_view before, const Json& object, const char* key, std::string_view after = {}) {
  const std::string text = member_text(object, key);
  return text.empty() ? "" : fmt::format("{}{}{}", before, text, after);
}

std::string cpu_model() {
  std::ifstream info(system_root() / "proc/cpuinfo");
  for (std::string row; std::getline(info, row);) {
    if (row.starts_with("model name") || row.starts_with("Model")) return std::string(split(row, ':').back());
  }
  return {};
}

std::string describe_sitting(const Json& method) {
  const auto describe = [](const Json& meter) {
    return fmt::format("{}{}{}{}{}{}",
                       member_of(meter, "simulated") == true          ? "a simulated "
                       : is_host_device(member_text(meter, "device")) ? "the machine's own estimates by "
                                                                      : "a meter of the type ",
                       member_text(meter, "device"), clause(" (", meter, "identity", ")"),
                       clause(" with the USB serial number ", meter, "serial"), clause(" at ", meter, "rate_hz", " Hz"),
                       clause(" (calibration ", meter, "calibration_digest", ")"));
  };
  const Json turbo = member_of(method, "turbo");
  return fmt::format(
      "Energy was measured on {} with powermeter {} and {}. The host was {}{}{}{}{}. Each command had {} warm-up "
      "run{}{}.",
      member_text(method, "date").substr(0, 10), member_text(method, "version"),
      join(member_of(method, "meters"), ", and ", describe), member_text(method, "host"),
      clause(", with the CPU ", method, "cpu"), clause(", under Linux ", method, "kernel"),
      clause(", with the governor ", method, "governor"),
      turbo.is_boolean() ? (turbo == true ? " and turbo on" : " and turbo off") : "", member_text(method, "warmups"),
      member_of(method, "warmups") == 1 ? "" : "s",
      member_of(method, "cooldown_seconds") > 0 ? clause(", and runs were ", method, "cooldown_seconds", " s apart")
                                                : "");
}

}  // namespace

Json describe_meter_for_method(const std::string& name, const Json& start) {
  const Json table = member_of(start, "calibration");
  const std::string text = json_text(table, -1);
  boost::crc_32_type digest;
  digest.process_bytes(text.data(), text.size());
  const Json period = member_of(start, "period_seconds");
  return {{"name", name},
          {"device", member_of(start, "device")},
          {"port", member_of(start, "port")},
          {"identity", member_of(start, "identity")},
          {"serial", member_of(start, "serial")},
          {"settings", member_of(start, "settings")},
          {"rate_hz", period.is_number() ? json_number(1 / period.get<double>(), 5) : Json()},
          {"calibration_digest", table.is_null() ? Json() : Json(fmt::format("{:08x}", digest.checksum()))},
          {"simulated", member_of(start, "simulated") == true || member_of(start, "port") == "sim"}};
}

Json begin_method(Time began, Json meters) {
  const bool has_simulator = std::any_of(meters.begin(), meters.end(), is_simulated);
  return {{"version", POWERMETER_VERSION},
          {"date", is_near_zero(began) ? Json() : Json(format_time(began))},
          {"simulated", has_simulator},
          {"meters", std::move(meters)}};
}

void add_host_to_method(Json& method) {
  utsname system{};
  ::uname(&system);
  const std::filesystem::path cpus = system_root() / "sys/devices/system/cpu";
  const std::string no_turbo = first_line_of(cpus / "intel_pstate/no_turbo");
  const std::string boost = first_line_of(cpus / "cpufreq/boost");
  method.update({{"host", system.nodename},
                 {"cpu", text_or_null(cpu_model())},
                 {"kernel", system.release},
                 {"governor", text_or_null(first_line_of(cpus / "cpu0/cpufreq/scaling_governor"))},
                 {"turbo", !no_turbo.empty() ? Json(no_turbo == "0")
                           : !boost.empty()  ? Json(boost == "1")
                                             : Json()}});
}

bool is_simulated(const Json& method) {
  return member_of(method, "simulated") == true;
}

std::string describe_method(const Json& method) {
  if (!method.contains("warmups")) return {};
  std::string text = is_simulated(method) ? "These figures are simulated, and say nothing of the commands. " : "";
  text += describe_sitting(method);
  for (const Json& other : member_of(method, "others")) {
    Json same_but_for_date = method;
    same_but_for_date["date"] = member_of(other, "date");
    text += describe_sitting(other) == describe_sitting(same_but_for_date)
                ? " Further runs were made in the same way on " + member_text(other, "date").substr(0, 10) + "."
                : " For further runs: " + describe_sitting(other);
  }
  return text + " Intervals are of 95%: by Student's t for means, and by Fieller's theorem for ratios.";
}

std::string meter_difference(const Json& before, const Json& now) {
  const Json ours = member_of(now, "meters");
  const Json theirs = member_of(before, "meters");
  if (!ours.is_array() || !theirs.is_array()) return {};
  if (ours.size() != theirs.size()) return "other meters";
  for (std::size_t at = 0; at < ours.size(); ++at) {
    for (const auto& [key, what] : {std::pair{"simulated", "a simulator on one side"},
                                    {"device", "another kind of meter"},
                                    {"identity", "a meter with another serial number"},
                                    {"serial", "a meter with another USB serial number"},
                                    {"calibration_digest", "another calibration or other lines"},
                                    {"rate_hz", "another rate"}}) {
      const bool is_unasked = std::string_view(key) == "identity" && member_of(ours[at], key).is_null();
      const Json own = member_of(ours[at], key);
      const Json other = member_of(theirs[at], key);
      // The pace of a sketch is measured anew each time.
      const bool is_near =
          own.is_number() && other.is_number() && std::fabs(own.get<double>() / other.get<double>() - 1) < 0.15;
      if (!is_unasked && !is_near && own != other) return what;
    }
  }
  return {};
}

}  // namespace powermeter
