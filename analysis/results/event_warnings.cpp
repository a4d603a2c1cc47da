#include "analysis/results/event_warnings.hpp"

#include <fmt/core.h>

#include "drivers/base/text.hpp"
#include "drivers/recording/event_format.hpp"
#include "drivers/recording/event_reader.hpp"

namespace powermeter {

std::vector<Warning> event_warnings(std::span<const Event> faults, const Span& window) {
  std::vector<Warning> warnings;
  Totals totals;
  bool is_rough = false;
  const Event* first_impossible = nullptr;
  for (const Event& fault : faults) {
    if (fault.cause == Event::Cause::log_removed)
      warnings.push_back({"log_removed", printable(fault.message, 600), true});
    if (fault.time > window.to || fault.time + fault.duration < window.from) continue;
    Event share = fault;
    share.count = Loss{fault.time, fault.time + fault.duration, fault.count}.frames_within(window.from, window.to);
    is_rough = is_rough || share.count != fault.count;
    count_loss(share, totals);
    if (fault.type == Event::Type::impossible_value && first_impossible == nullptr) first_impossible = &fault;
  }
  if (first_impossible != nullptr) {
    warnings.push_back(
        {"impossible_value",
         fmt::format("{}{} could not be true, and no energy comes from {}: at time {}, {}", is_rough ? "about " : "",
                     count_of(totals.impossible_values, "value"), totals.impossible_values == 1 ? "it" : "them",
                     format_seconds(first_impossible->time), printable(first_impossible->message, 200)),
         true});
  }
  if (totals.line_errors > 0) {
    warnings.push_back({"line_errors",
                        fmt::format("the kernel counted {} on the serial line; check the cable and --baud",
                                    count_of(totals.line_errors, "error")),
                        true});
  }
  return warnings;
}

}  // namespace powermeter
