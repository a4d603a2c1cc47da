#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/diagnose/probe.hpp"

namespace powermeter::cli {

struct Ceiling {
  double frames_per_second = 0;  ///< The highest rate that was read with no loss.
  std::string reason;            ///< Why the search ended.
};

struct BenchReport {
  std::string device;
  std::string port;
  std::vector<ProbeResult> results{};
  std::optional<Ceiling> ceiling{};
};

std::string bench_table(const BenchReport& report);
std::string bench_json(const BenchReport& report);

}  // namespace powermeter::cli
