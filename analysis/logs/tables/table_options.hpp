#pragma once

#include "analysis/logs/dates.hpp"

namespace powermeter {

/// What a user says of a table where it does not speak for itself.
struct TableOptions {
  std::string time_column{};
  std::string time_unit{};
  std::vector<std::string> watts{};  ///< Each COLUMN or COLUMN:UNIT.
  std::vector<std::string> device_columns{};
  TimeZone zone = TimeZone::local();
  DateOrder date_order = DateOrder::unknown;
  char decimal_mark = 0;
  std::string start{};  ///< When a log that counts from zero was at zero.
  double max_watts = 1e9;
};

}  // namespace powermeter
