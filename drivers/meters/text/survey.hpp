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

/// Of the first `Survey::most_bytes`.
std::vector<std::string_view> whole_lines(std::string_view text, bool is_all);

/// The number that a field has in this line, or null.
const Number* number_for(const Fields& fields, std::span<const std::string> labels, std::size_t field,
                         const PrintedLine& line);

}  // namespace powermeter::text
