#pragma once

#include "analysis/logs/export_log.hpp"

namespace powermeter {

struct FoldOptions {
  int bands = 8;
  std::optional<double> band_watts{};  ///< In place of `bands`, which needs a file.
};

/// Merges the rows of one meter while each line stays in its band, and gives `write` the CSV in whole rows.
/// Throws `InputError`.
WrittenLog fold_log(const ReportRequest& request, const FoldOptions& options, const TextSink& write);

}  // namespace powermeter
