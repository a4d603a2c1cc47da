#include "drivers/recording/description.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "drivers/base/json_depth.hpp"
#include "drivers/calibration/lines.hpp"
#include "drivers/stream/facts.hpp"
#include "drivers/stream/quantities.hpp"

namespace powermeter {
namespace {

using Json = nlohmann::ordered_json;

std::string dump(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json describe_lines(const std::vector<Line>& lines) {
  Json rows = Json::array();
  for (const Line& line : lines) {
    Json row{{"line", line.number}, {"name", line.name}};
    if (line.calibration) {
      row["voltage"] = line.calibration->volts;
      row["slope"] = line.calibration->counts_per_ampere;
      row["offset"] = line.calibration->offset_amperes;
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

Json describe(const Setup& setup, const std::vector<int>& numbers, const std::vector<Line>& calibration) {
  Json json{{"device", setup.device->name},
            {"baud", setup.request.port.baud},
            {"options", setup.request.options},
            {"lines", numbers},
            {"calibration", describe_lines(calibration)},
            {"quantities", format_quantities(setup.request.quantities)}};
  std::string report;
  for (const std::uint8_t byte : as_bytes(setup.request.report)) report += fmt::format("{:02x}", byte);
  if (const Facts facts = parse_facts(setup.request.report); !facts.empty()) {
    json["settings"] = facts;
  } else if (!report.empty()) {
    json["report"] = report;
  }
  if (setup.max_watts) json["max_watts"] = *setup.max_watts;
  if (setup.is_simulated) json["simulated"] = true;
  return json;
}

std::string from_hexadecimal(std::string_view text) {
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(2)) {
    std::uint8_t byte = 0;
    if (text.size() < 2 || std::from_chars(text.data(), text.data() + 2, byte, 16).ptr != text.data() + 2) {
      throw InputError("its report is not hexadecimal");
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::uint64_t whole_number(const Json& json, std::uint64_t most) {
  if (!json.is_number_unsigned() || json.get<std::uint64_t>() > most) throw InputError("a number is out of range");
  return json.get<std::uint64_t>();
}

int small_number(const Json& json) {
  return static_cast<int>(whole_number(json, std::numeric_limits<int>::max()));
}

std::vector<Line> read_lines(const Json& rows) {
  std::vector<Line> lines;
  for (const Json& row : rows) {
    Line& line =
        lines.emplace_back(Line{small_number(row.at("line")), row.at("name").get<std::string>(), std::nullopt});
    if (row.contains("slope"))
      line.calibration = {row.at("voltage").get<double>(), row.at("slope").get<double>(),
                          row.at("offset").get<double>()};
  }
  return lines;
}

/// Gives `read` the parsed text, and words any fault in it.
template <typename Read>
auto read_description(std::string_view json, const std::string& subject, Read read) try {
  return read(Json::parse(shallow_json(json)));
} catch (const std::exception& error) {
  throw InputError(fmt::format("{} is damaged: {}", subject, error.what()));
}

std::string members_of(const Json& object) {
  const std::string text = dump(object);
  return text.substr(1, text.size() - 2);
}

Schema read_schema(Json json) {
  Schema schema{.columns = {},
                .period_seconds = std::clamp(json.value("period_seconds", 0.0), 0.0, 1e6),
                .has_three_decimals = json.value("decimals", 0) == 3,
                .device = json.at("device").get<std::string>(),
                .warnings = json.value("warnings", std::vector<std::string>())};
  const std::vector<Quantity> quantities = parse_quantities(json.value("quantities", "W"), all_quantities, "meter");
  for (Line line : read_lines(json.at("calibration"))) {
    for (const Quantity quantity : quantities) {
      line.quantity = quantity;
      schema.columns.push_back(line);
    }
  }
  if (schema.columns.empty() || schema.columns.back().number > 255) throw InputError("its lines are out of range");
  for (const char* const key : {"type", "time", "format_version", "version", "port", "period_seconds", "decimals",
                                "follows", "clock_step_seconds", "clock_offset_seconds", "round_trip_seconds"})
    json.erase(key);
  schema.origin = members_of(json);
  return schema;
}

CaptureHeader read_header(const Json& json) {
  CaptureHeader header;
  header.device = json.at("device").get<std::string>();
  header.baud = small_number(json.at("baud"));
  header.options = json.at("options").get<std::map<std::string, std::string>>();
  for (const Json& number : json.at("lines")) header.requested_lines.push_back(small_number(number));
  header.table = read_lines(json.at("calibration"));
  header.quantities = json.value("quantities", "W");
  header.report = json.contains("settings") ? format_facts(json["settings"].get<Facts>())
                                            : from_hexadecimal(json.value("report", ""));
  if (json.contains("max_watts")) header.max_watts = json["max_watts"].get<double>();
  header.is_simulated = json.value("simulated", false);
  if (json.contains("count"))
    header.limits.frames = whole_number(json["count"], std::numeric_limits<std::uint64_t>::max());
  if (json.contains("duration_us")) {
    header.limits.duration = std::chrono::microseconds(whole_number(json["duration_us"], std::uint64_t{1} << 50U));
  }
  return header;
}

}  // namespace

std::string format_capture_header(const Setup& setup) {
  Json json = describe(setup, setup.request.lines, setup.table);
  if (setup.limits.frames) json["count"] = *setup.limits.frames;
  if (setup.limits.duration) json["duration_us"] = setup.limits.duration->count();
  return dump(json);
}

CaptureHeader parse_capture_header(std::string_view json, const std::string& source) {
  return read_description(json, "the header of the capture " + source, read_header);
}

Schema schema_of(const Setup& setup, double period_seconds) {
  const Device& device = *setup.device;

  Schema schema{.columns = setup.lines,
                .period_seconds = period_seconds,
                .has_three_decimals = device.max_count > 0,
                .has_values = setup.has_values(),
                .follows_counts = device.sends_counts(),
                .max_count = device.max_count,
                .max_watts = setup.max_watts,
                .device = std::string(device.name),
                .warnings = setup.warnings};
  Json json = describe(setup, numbers_of(schema.lines()), schema.lines());
  if (!setup.warnings.empty()) json["warnings"] = setup.warnings;
  schema.origin = members_of(json);
  return schema;
}

Schema parse_schema(std::string_view json, const std::string& source) {
  return read_description(json, "the start of " + source, read_schema);
}

std::string json_string(std::string_view text) {
  return dump(text);
}

}  // namespace powermeter
