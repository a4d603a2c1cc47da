#pragma once

// The logs of tools whose tables do not explain themselves. Each is one function in tool_formats.cpp.

#include <functional>

#include "analysis/logs/dates.hpp"
#include "analysis/logs/tables/cells.hpp"

namespace powermeter {

struct TableHeader {
  char separator = ',';
  std::vector<std::string> titles{};
  std::string tool{};
  bool is_row = false;                     ///< The table has no header, so the titles are made up.
  std::vector<std::string> usual_watts{};  ///< If not all columns of power may be added up.
  DateOrder date_order = DateOrder::unknown;
  std::optional<double> no_value{};
  std::function<bool(const TextCells&)> is_reading{};  ///< Other rows are passed over.
  /// A row's label, if it is a marker.
  std::function<std::optional<std::string>(std::string_view)> marker_in{};
};

/// If a known tool's table begins with this line. Throws `InputError` if that lacks what is needed.
std::optional<TableHeader> as_tool_header(std::string_view line, std::string_view next_line);

}  // namespace powermeter
