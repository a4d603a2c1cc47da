#pragma once

#include "analysis/logs/export_log.hpp"

namespace powermeter {

struct TraceOptions {
  std::string beside{};        ///< A program's own trace, to which ours is added.
  std::optional<Time> zero{};  ///< When the times of that were 0, if it does not say.
};

/// Writes Chrome's trace JSON: a counter for each line, and sections, markers and gaps. Throws `InputError`.
WrittenLog export_trace(const ReportRequest& request, const TraceOptions& options, const TextSink& write);

}  // namespace powermeter
