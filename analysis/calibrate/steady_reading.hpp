#pragma once

#include <optional>
#include <stop_token>
#include <vector>

#include "drivers/open_stream.hpp"

namespace powermeter {

/// What one line read while its load was meant to be constant.
struct SteadyLine {
  Line line;
  double mean = 0;   ///< In counts where those need a calibration, else in watts. NaN if every value was missing.
  double error = 0;  ///< The standard error of that mean.
  double swing = 0;  ///< Between the highest and the lowest tenth of the time.
  std::uint64_t clipped = 0;
};

struct SteadyReading {
  std::vector<SteadyLine> lines;
  Totals totals;
  std::optional<double> frames_per_second;
};

/// Reads a stream, which must have a duration, to its end. Throws `Error` if it gives no frame or is stopped.
SteadyReading read_steady(OpenStream& stream, const std::stop_token& stop);

}  // namespace powermeter
