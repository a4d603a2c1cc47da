#pragma once

#include <functional>
#include <string>

#include "tests/support/child.hpp"

namespace powermeter::test {

/// 2026-03-01T12:00:00Z.
inline constexpr double log_epoch = 1772366400;

/// Rows of a log, one for each `step` up to `to`, in seconds after `log_epoch`. `cells` gives what follows the time.
std::string log_rows(double from, double to, double step, const std::function<std::string(double)>& cells);
std::string log_rows(double from, double to, double step, const std::string& cells);

/// A line of an events file. `edge` is "begin", "end" or empty.
std::string marker_event(double seconds, std::string_view label, std::string_view edge = {});

/// The JSON of `report` with these arguments. Throws if it fails.
JsonObject report_of(const Arguments& arguments, const ChildOptions& options = {});

/// What the energy rule gives between two Unix times. It shares nothing with the program's.
struct RuleSums {
  double joules = 0;
  double measured_seconds = 0;
  double estimated_seconds = 0;
};

/// Column 0 is the time.
RuleSums sums_between(const Table& log, std::size_t column, double from, double to);

/// Of all lines.
double joules_between(const Table& log, double from, double to);

}  // namespace powermeter::test
