#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "drivers/stream/schema.hpp"
#include "drivers/stream/setup.hpp"

// The JSON that describes a stream, in captures and event logs. docs/formats.md is the reference.

namespace powermeter {

/// What a capture says of itself.
struct CaptureHeader {
  std::string device;
  int baud = 0;
  std::map<std::string, std::string> options;
  std::vector<int> requested_lines;
  std::vector<Line> table;
  Limits limits;
  std::string quantities;
  std::string report;
  std::optional<double> max_watts;
  bool is_simulated = false;
};

/// One line, without its end.
std::string format_capture_header(const Setup& setup);

/// Checks types and ranges, but not against the device. Throws `InputError`.
CaptureHeader parse_capture_header(std::string_view json, const std::string& source);

Schema schema_of(const Setup& setup, double period_seconds);

/// From a `start` event. The period is 0 if it is not stated.
/// Throws `InputError`.
Schema parse_schema(std::string_view json, const std::string& source);

/// Quoted and escaped. Bytes that are not UTF-8 are replaced.
std::string json_string(std::string_view text);

}  // namespace powermeter
