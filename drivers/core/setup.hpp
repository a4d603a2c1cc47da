#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <vector>

#include <powermeter/samples.hpp>

#include "drivers/core/device.hpp"

namespace powermeter {

using EventSink = std::function<void(const Event&)>;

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
  std::vector<std::string> warnings;  ///< Reasons to doubt what those lines read.

  /// One column for each line.
  [[nodiscard]] std::vector<Line> distinct_lines() const {
    std::vector<Line> distinct = lines;
    std::erase_if(distinct, [&](const Line& line) { return line.quantity != lines.front().quantity; });
    return distinct;
  }

  [[nodiscard]] bool has_watts() const { return has_values() && lines.front().quantity == Quantity::watts; }

  [[nodiscard]] bool has_values() const {
    const auto is_calibrated = [](const Line& line) { return line.calibration.has_value(); };
    return !device->sends_counts() || std::all_of(lines.begin(), lines.end(), is_calibrated);
  }
};

}  // namespace powermeter
