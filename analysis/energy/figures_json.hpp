#pragma once

#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "analysis/energy/distribution.hpp"
#include "analysis/energy/figures.hpp"
#include "analysis/energy/warning.hpp"
#include "drivers/base/time_span.hpp"

// The one place where figures become JSON: for `run`, `report`, `check`, the daemon and sections.
// docs/formats.md is the reference.

namespace powermeter {

using Json = nlohmann::ordered_json;

/// Twelve digits drop what summing has added, as in 299.99999999999994. Empty if it is not known.
std::string format_figure(double value, int digits = 12);

/// The same, or null.
Json json_number(double value, int digits = 12);

inline Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

/// Unix seconds, to the microsecond.
inline Json json_time(Time time) {
  return seconds_between({}, time);
}

/// With a line end. `indent` is -1 for a single line.
std::string json_text(const Json& json, int indent = 2);

/// Adds `joules`, `mean_watts`, `coverage` and `estimated`.
void add_energy(Json& json, const LineFigures& figures);

/// Eleven numbers, or as many nulls.
Json json_percentiles(const std::optional<Percentiles>& percentiles);

/// Adds the seconds, the total, each meter if there are several, and each line.
void add_figures(Json& json, const Figures& figures, std::span<const MeterNames> meters, bool has_idle = false);

/// Adds `warnings` and `warning_codes`.
void add_warnings(Json& json, std::span<const Warning> warnings);

}  // namespace powermeter
