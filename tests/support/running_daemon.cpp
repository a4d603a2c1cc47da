#include "tests/support/running_daemon.hpp"

#include <algorithm>
#include <stdexcept>

#include <fmt/core.h>

#include "drivers/base/text.hpp"

namespace powermeter::test {

RunningDaemon::RunningDaemon(const Arguments& command, const ChildOptions& options)
    : child_(
          command + (std::count(command.begin(), command.end(), "--http") > 0 ? Arguments{} : Arguments{"--http", "0"}),
          options) {
  wait_until("the daemon", [&] { return child_.out().ends_with('\n') || contains(child_.err(), "error: "); });
  const std::string addresses = child_.out();
  if (addresses.empty()) throw std::runtime_error(child_.err());
  for (const std::string_view address : split(trim(addresses), '\n')) {
    (address.starts_with("pmlib") ? pmlib_port_ : port_) =
        std::stoi(std::string(address.substr(address.rfind(':') + 1)));
  }
}

RunningDaemon::RunningDaemon(const SimulatedMeter& meter, const Arguments& arguments, const ChildOptions& options)
    : RunningDaemon(meter.command("serve") + Arguments{"--name", "m"} + arguments, options) {
  wait_for_rows(0);
}

Answer RunningDaemon::get(const std::string& route, const Arguments& options) const {
  return fetch(url("/api/v1/meters/m/" + route), options);
}

JsonObject RunningDaemon::health(const std::string& meter) const {
  return fetch(url("/api/v1/meters/" + meter)).json();
}

double RunningDaemon::now() const {
  return fetch(url("/api/v1/clock")).json().number("time");
}

double RunningDaemon::wait_for_rows(double seconds, const std::string& meter) const {
  JsonObject state;
  wait_until("the meter", [&] { return (state = health(meter)).text("state") == "streaming"; });
  const double wanted = state.number("last_row") + seconds;
  while (state.number("last_row") < wanted) {
    if (now() > wanted + 30) throw std::runtime_error("no more rows come");
    sleep_seconds(std::max(wanted - state.number("last_row"), 0.05));
    state = health(meter);
  }
  return state.number("last_row");
}

double RunningDaemon::metric(const std::string& series) const {
  const std::string page = fetch(url("/metrics")).body;
  const std::string begin = "\npowermeter_" + series + " ";
  const std::size_t at = page.find(begin);
  if (at == std::string::npos) throw std::runtime_error(series + " is not in: " + page);
  return std::stod(page.substr(at + begin.size(), 40));
}

std::string window(double from, double to) {
  return fmt::format("from={:.6f}&to={:.6f}", from, to);
}

}  // namespace powermeter::test
