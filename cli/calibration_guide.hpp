#pragma once

#include "analysis/calibrate/calibration_session.hpp"

namespace powermeter::cli {

/// Asks its way through, at a terminal.
void guide_calibration(CalibrationSession& session, bool asks_for_lines);

}  // namespace powermeter::cli
