#pragma once

#include "drivers/meters/text/fields.hpp"

namespace powermeter::text {

inline constexpr std::size_t longest_line = 4096;

/// What the first lines of a sketch's output show: which of them are readings, or why none can be.
struct Survey {
  /// It looks at no more than this.
  static constexpr std::size_t most_bytes = 4 * longest_line;

  /// Looks only as far as it must, so more text changes nothing once it `is_settled`. With `is_all`, no more will come.
  static Survey of(std::string_view text, const Fields& fields, bool is_all);

  bool is_settled = false;
  std::vector<std::string> labels{};  ///< For each field, the whole label in front of it. Empty if there is a problem.
  std::string problem{};
};

/// Whether a line has the count of numbers, and the keys, of a row that goes by position.
bool has_shape_of(const PrintedLine& line, const Fields::Row& row);

/// Shows a few lines, and the option that would read them, as far as they state their units.
std::string suggest_fields(std::string_view text);

}  // namespace powermeter::text
