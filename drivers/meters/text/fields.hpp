#pragma once

#include <vector>

#include "drivers/meters/text/printed_line.hpp"

namespace powermeter::text {

inline constexpr int most_lines = 64;

/// What --fields says.
struct Fields {
  /// A number that is read.
  struct Field {
    std::string label;  ///< Empty if it goes by its position.
    std::size_t row = 0;
    std::size_t position = 0;
    Unit unit{};
    std::string typed_unit{};
  };

  /// A kind of printed line. By label, each field has one.
  struct Row {
    std::size_t numbers = 0;
    std::vector<std::pair<std::size_t, double>> keys{};  ///< Positions, and the numbers that must be there.
  };

  struct Source {
    std::string name;
    std::array<std::optional<std::size_t>, 3> fields{};  ///< For watts, volts and amperes.
  };

  /// Throws `InputError`. An empty text gives no fields.
  static Fields parse(std::string_view text);

  [[nodiscard]] bool goes_by_label() const { return !fields.empty() && !fields.front().label.empty(); }

  std::vector<Field> fields;
  std::vector<Row> rows;
  std::vector<Source> lines;
};

}  // namespace powermeter::text
