#pragma once

// The output of Slurm's `sacct -P`. Everything throws `InputError`.

#include <string>
#include <string_view>
#include <vector>

#include "analysis/energy/figures.hpp"
#include "analysis/logs/time_spec.hpp"

namespace powermeter::check {

struct Job {
  std::string id;
  std::string name;
  std::string user;
  Span span;  ///< One that is still running ends at `Time::max()`.
  std::string node_list;
};

/// In the order of their starts, without their steps, and without those that never ran. `zone` is for the times that
/// have none.
std::vector<Job> parse_jobs(std::string_view bytes, const std::string& source, const TimeZone& zone);

/// Such as "node[01-03,07],gpu1".
std::vector<std::string> expand_node_list(std::string_view list);

}  // namespace powermeter::check
