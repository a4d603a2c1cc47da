#pragma once

#include <powermeter/meter.hpp>

#include "drivers/recording/description.hpp"
#include "drivers/stream/setup.hpp"

// From options to a `Setup`. Everything throws `InputError`.

namespace powermeter {

/// `default_table` is used if none is named. `report` is empty unless the meter has described itself.
Setup setup_from_options(const Options& options, const std::vector<Line>& default_table, const std::string& report);

Setup setup_from_capture(const CaptureHeader& header, const Options& options);

}  // namespace powermeter
