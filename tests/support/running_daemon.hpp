#pragma once

#include <string>

#include "tests/support/network.hpp"
#include "tests/support/simulated_meter.hpp"

namespace powermeter::test {

/// The built program's `serve`, on free ports. Unless a route says otherwise, it is of the meter "m".
class RunningDaemon {
 public:
  /// It adds `--http 0`, unless the command has that option.
  explicit RunningDaemon(const Arguments& command, const ChildOptions& options = {});
  /// This one also waits until the meter is streaming.
  explicit RunningDaemon(const SimulatedMeter& meter, const Arguments& arguments = {},
                         const ChildOptions& options = {});

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] int pmlib_port() const { return pmlib_port_; }
  /// `path` begins with a slash.
  [[nodiscard]] std::string url(const std::string& path = "/m") const { return loopback_url(port_) + path; }
  /// Such as "energy?from=-1s".
  [[nodiscard]] Answer get(const std::string& route, const Arguments& options = {}) const;
  [[nodiscard]] JsonObject health(const std::string& meter = "m") const;
  [[nodiscard]] double now() const;
  /// Returns the time of the last row, once that is `seconds` later than the one at the call.
  double wait_for_rows(double seconds, const std::string& meter = "m") const;  // NOLINT(modernize-use-nodiscard)
  /// A value of /metrics, such as that of `up{meter="m"}`. Throws if it is not there.
  [[nodiscard]] double metric(const std::string& series) const;

  [[nodiscard]] Child& process() { return child_; }

 private:
  Child child_;
  int port_ = 0;
  int pmlib_port_ = 0;
};

/// "from=...&to=...", of Unix times.
std::string window(double from, double to);

}  // namespace powermeter::test
