#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <vector>

#include <powermeter/samples.hpp>

#include "drivers/stream/device.hpp"
#include "drivers/stream/rows.hpp"

namespace powermeter {

/// Where a stream ends by itself.
struct Limits {
  std::optional<std::uint64_t> frames;
  std::optional<std::chrono::microseconds> duration;
};

/// Everything that decides which rows a meter's bytes turn into.
struct Setup {
  const Device* device = nullptr;
  Request request;
  std::vector<Line> table;  ///< The calibration table, as given.
  std::vector<Line> lines;  ///< The columns: each quantity of each line that is read.
  Limits limits;
  std::optional<double> max_watts;
  bool is_simulated = false;
  std::vector<std::string> warnings;  ///< Reasons to doubt what those lines read.

  [[nodiscard]] bool has_values() const {
    const auto is_calibrated = [](const Line& line) { return line.calibration.has_value(); };
    return !device->sends_counts() || std::all_of(lines.begin(), lines.end(), is_calibrated);
  }
};

}  // namespace powermeter
