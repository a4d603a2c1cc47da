#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "service/client/daemon_client.hpp"

namespace powermeter::scorep {

struct Metric {
  std::string name;
  service::MeterAddress address;
  std::string line;  ///< A number or a name. Empty for the sum.
  std::string unit;
  double units_per_watt = 1;
};

/// From HOST:PORT:DEVICE:LINES[:UNIT], without asking the daemon. Throws `InputError`.
std::vector<Metric> parse_token(std::string_view token);

}  // namespace powermeter::scorep
