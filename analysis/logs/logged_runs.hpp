#pragma once

// The markers by which `run` tells in its log what it did, so that `report` can give its table again.

#include <set>
#include <span>

#include "drivers/base/time_span.hpp"

namespace powermeter {

inline constexpr std::string_view baseline_label = "idle baseline";

// After a run's section, a marker with its label and one of these says what became of it.
inline constexpr std::string_view left_out_suffix = " is left out";
inline constexpr std::string_view status_suffix = " has the status ";
inline constexpr std::string_view doubt_suffix = " has the doubt ";

struct LoggedRun {
  std::string label;
  Span span;
  int exit_status = 0;
  std::set<std::string> doubts{};

  [[nodiscard]] bool is_baseline() const { return label == baseline_label; }
  /// Empty if there was only one.
  [[nodiscard]] std::string command() const;
};

/// The baselines and the finished runs that lie within `limits`, in order. None unless it is an experiment.
std::vector<LoggedRun> find_logged_runs(std::span<const Event> markers, const Span& limits);

}  // namespace powermeter
