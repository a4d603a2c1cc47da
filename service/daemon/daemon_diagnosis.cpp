#include "service/daemon/daemon_diagnosis.hpp"

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>

#include "analysis/energy/figures_json.hpp"
#include "drivers/base/strings.hpp"
#include "drivers/base/text.hpp"
#include "drivers/recording/log_paths.hpp"
#include "drivers/transport/port_holder.hpp"
#include "service/client/daemon_client.hpp"

namespace powermeter::service {
namespace {

std::string option_of(const Process& process, const std::string& name) {
  const std::vector<std::string> words = process.arguments();
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (words[at].starts_with(name + "=")) return words[at].substr(name.size() + 1);
    if (words[at] == name && at + 1 < words.size()) return words[at + 1];
  }
  return {};
}

/// Only ever on loopback, since any user can start a process of that name, and it would get our token.
std::string find_at(const Process& daemon, const std::string& section, const std::string& port) try {
  const std::string http = option_of(daemon, "--http");
  const TcpAddress address{"127.0.0.1",
                           parse_integer<std::uint16_t>(http.substr(http.rfind(':') + 1)).value_or(default_http_port)};
  if (address.port == 0) return {};
  const Flag never;
  const Json health = Json::parse(DaemonClient({address, {}}, never, DaemonClient::timeout_in_a_job).health());
  for (const Json& meter : health.at("meters")) {
    const std::string name = meter.at("name");
    const auto real = [](const std::string& path) { return std::filesystem::weakly_canonical(path); };
    if (to_lower(name) == to_lower(section) || (!port.empty() && real(meter.at("port")) == real(port)))
      return fmt::format("{}{}/{}", http_scheme, address.host_and_port(), percent_encode(name));
  }
  return {};
} catch (const std::exception&) {
  return {};
}

}  // namespace

Diagnosis check_served_meter(const std::string& url) try {
  const Flag never;
  const MeterInfo info = DaemonClient(MeterAddress::parse(url), never).info();
  if (info.error.empty() && info.rows) return {Diagnosis::Level::fine, url + " is streaming"};
  return {
      Diagnosis::Level::problem,
      fmt::format("{} is down: {}", url, info.error.empty() ? "it has sent no rows yet" : info.error),
      "the daemon tries again by itself; after a change of the configuration, run: sudo systemctl reload powermeter"};
} catch (const Error& error) {
  return {Diagnosis::Level::problem, error.what(),
          "check that address, and `systemctl status powermeter` on its machine"};
}

std::string find_served_meter(const Configuration& configuration, const std::string& section, const std::string& port) {
  std::vector<Process> daemons;
  if (const std::optional<Process> holder = find_holder(port)) daemons.push_back(*holder);
  for (const Process& process : find_processes("powermeter")) {
    if (!section.empty() && is_same_file(configuration.path(), option_of(process, "--config")))
      daemons.push_back(process);
  }
  for (const Process& daemon : daemons) {
    if (std::string url = daemon.is_daemon() ? find_at(daemon, section, port) : ""; !url.empty()) return url;
  }
  return {};
}

}  // namespace powermeter::service
