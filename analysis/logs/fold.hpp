#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/logs/log_set.hpp"

namespace powermeter {

struct FoldOptions {
  int bands = 8;
  std::optional<double> band_watts{};  ///< In place of `bands`, which needs a file.
};

struct FoldOutcome {
  std::uint64_t rows_read = 0;
  std::uint64_t rows_written = 0;
  std::string events;  ///< The markers and losses of the folded rows, as JSON Lines.
  std::vector<Warning> warnings;
};

/// Merges the rows of one meter while each line stays in its band, and gives `write` the CSV in whole rows.
/// Throws `InputError`.
FoldOutcome fold_log(const ReportRequest& request, const FoldOptions& options,
                     const std::function<void(std::string_view)>& write);

}  // namespace powermeter
